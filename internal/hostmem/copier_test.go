package hostmem

import (
	"bytes"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

const simulatedCopy = trialEvery / 16

// simulate makes that many copies at invented costs, and counts the trials.
func simulate(c *sizeClass, copies int, owning, streaming time.Duration) (trials int) {
	for range copies {
		if !c.spend(simulatedCopy) {
			c.judge(owning, streaming)
			trials++
		}
	}
	return trials
}

func TestCopierFollowsTheCheaperMethod(t *testing.T) {
	var c sizeClass
	for _, phase := range []struct {
		name              string
		owning, streaming time.Duration
		streams           bool
	}{
		{"cores share a cache", 100, 200, false},
		{"streaming wins narrowly", 220, 200, false},
		{"the reader moves away", 600, 200, true},
		{"it comes back", 100, 200, false},
	} {
		simulate(&c, trialEvery/simulatedCopy+1, phase.owning, phase.streaming)
		if c.streaming != phase.streams {
			t.Errorf("%s: streaming is %v", phase.name, c.streaming)
		}
		if trials := simulate(&c, 10*trialEvery/simulatedCopy, phase.owning, phase.streaming); trials != 10 {
			t.Errorf("%s: it made %d trials, want 10", phase.name, trials)
		}
	}
}

func TestCopierIgnoresOneSlowTrial(t *testing.T) {
	var c sizeClass
	for range 3 {
		c.judge(time.Second, 200)
		c.judge(100, 200)
	}
	if c.streaming {
		t.Error("noise has made it stream")
	}
}

func TestCopiesAreBypassedOnlyWhileTheReaderIsKnownToBeNear(t *testing.T) {
	if !sys.CanStream {
		t.Skip("there is only one way to copy")
	}
	var c Copier
	class, bypassed := &c.classes[len(c.classes)-1], 0
	for c.Bypass(trialEvery) && bypassed < 2*bypassesPerCopy {
		bypassed++
	}
	if bypassed != bypassesPerCopy-1 {
		t.Errorf("it allowed %d before it asked for a trial", bypassed)
	}
	if class.judge(100, 200); !c.Bypass(simulatedCopy) {
		t.Error("a near reader gets copies")
	}
	class.judge(600, 200)
	if class.judge(600, 200); c.Bypass(simulatedCopy) {
		t.Error("a far reader gets none")
	}
}

func TestARefusedBypassLeadsToTheTrialThatIsDue(t *testing.T) {
	for _, size := range []int{streamFrom - 1, streamFrom, 2 * streamFrom, 64 * streamFrom} {
		var c Copier
		for i := range c.classes {
			c.classes[i].spent = trialEvery
		}
		if !c.Bypass(size) {
			c.Copy(sys.Aligned(size), sys.Aligned(size))
			c.classOf(size).judge(100, 200) // whatever the clock said, the reader is near
		}
		if !c.Bypass(size) {
			t.Errorf("%d bytes are still copied", size)
		}
	}
}

func TestEveryMethodCopiesExactly(t *testing.T) {
	const largest, margin = streamFrom<<8 + 3, 2 * LineSize
	source, memory, zeros := pattern(largest+margin), sys.Aligned(largest+2*margin), make([]byte, margin)
	for _, state := range []sizeClass{{}, {streaming: true}, {spent: trialEvery}, {spent: trialEvery, streaming: true}} {
		for _, size := range []int{0, 1, streamFrom - 1, streamFrom, streamFrom + 1, 3*streamFrom + 63, largest} {
			for _, shift := range [][2]int{{0, 0}, {1, 0}, {0, 7}, {63, 33}} {
				var c Copier
				for i := range c.classes {
					c.classes[i] = state
				}
				around := memory[shift[0]:][:size+margin+LineSize]
				clear(around)
				dst, src := around[LineSize:], source[shift[1]:][:size]
				c.Copy(dst[:size], src)
				if !bytes.Equal(dst[:size], src) || !bytes.Equal(dst[size:], zeros) || !bytes.Equal(around[:LineSize], zeros[:LineSize]) {
					t.Errorf("%+v is wrong for %d bytes at offsets %v", state, size, shift)
				}
			}
		}
	}
}
