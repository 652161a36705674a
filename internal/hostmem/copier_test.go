package hostmem

import (
	"bytes"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// simulate makes that many copies at invented costs, and returns the share that were streamed.
func simulate(c *sizeClass, copies int, plainCost, streamCost time.Duration) float64 {
	streamed := 0
	for range copies {
		switch c.next() {
		case timePlain:
			c.notePlain(plainCost)
		case timeStreaming:
			c.noteStreamed(streamCost)
			streamed++
		case stream:
			streamed++
		}
	}
	return float64(streamed) / float64(copies)
}

func TestCopierFollowsTheCheaperMethod(t *testing.T) {
	var c sizeClass
	for _, phase := range []struct {
		name            string
		plain, streamed time.Duration
		within          int // copies
		streams         bool
	}{
		{"cores share a cache", 100, 200, 1, false},
		{"streaming wins narrowly", 290, 200, 1, false},
		{"the reader moves away", 600, 200, sampleEvery + 2, true},
		{"it comes back", 100, 200, trialEvery + 2, false},
		{"streaming gets cheaper", 100, 50, remeasureEvery + sampleEvery + 2, true},
		{"and dearer", 100, 200, 2 * trialEvery, false},
	} {
		simulate(&c, phase.within, phase.plain, phase.streamed)
		if c.streaming != phase.streams {
			t.Errorf("%s: after %d copies, streaming is %v", phase.name, phase.within, c.streaming)
		}
		share := simulate(&c, 2*remeasureEvery, phase.plain, phase.streamed)
		if phase.streams && share < 0.95 || !phase.streams && share > 0.01 {
			t.Errorf("%s: it streams %.3f of its copies", phase.name, share)
		}
	}
}

func TestCopierIgnoresOneSlowSample(t *testing.T) {
	c := sizeClass{streamed: 200}
	for range 3 {
		c.notePlain(time.Second)
		c.notePlain(100)
	}
	c.noteStreamed(time.Second)
	if c.streaming || c.streamed > 250 {
		t.Errorf("noise has left it at %+v", c)
	}
}

func TestEveryMethodCopiesExactly(t *testing.T) {
	const largest, margin = streamFrom<<8 + 3, 2 * LineSize
	source, memory, zeros := pattern(largest+margin), sys.Aligned(largest+2*margin), make([]byte, margin)
	for want, state := range map[method]sizeClass{
		plain: {copies: 1}, stream: {copies: 1, streaming: true}, timePlain: {copies: 1, dissent: 1}, timeStreaming: {},
	} {
		if probe := state; probe.next() != want {
			t.Fatalf("%+v does not lead to method %d", state, want)
		}
		for _, size := range []int{0, 1, streamFrom - 1, streamFrom, streamFrom + 1, 3*streamFrom + 63, largest} {
			for _, shift := range [][2]int{{0, 0}, {1, 0}, {0, 7}, {63, 33}} {
				var c Copier
				for i := range c.classes {
					c.classes[i] = state
				}
				around := memory[shift[0]:][:size+margin+LineSize]
				clear(around)
				dst, src := around[LineSize:], source[shift[1]:][:size]
				c.Copy(dst, src)
				if !bytes.Equal(dst[:size], src) || !bytes.Equal(dst[size:], zeros) || !bytes.Equal(around[:LineSize], zeros[:LineSize]) {
					t.Errorf("method %d is wrong for %d bytes at offsets %v", want, size, shift)
				}
			}
		}
	}
}
