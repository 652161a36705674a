package copier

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
			c.judge(verdictOf(owning, streaming))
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
		want              verdict
	}{
		{"cores share a cache", 100, 200, owningWins},
		{"streaming wins narrowly", 220, 200, owningWins},
		{"streaming wins clearly", 500, 200, streamingWins},
		{"the reader moves away", 1500, 200, far},
		{"it comes back", 100, 200, owningWins},
	} {
		simulate(&c, trialEvery/simulatedCopy+1, phase.owning, phase.streaming)
		if c.verdict != phase.want {
			t.Errorf("%s: the verdict is %d, want %d", phase.name, c.verdict, phase.want)
		}
		if trials := simulate(&c, 10*trialEvery/simulatedCopy, phase.owning, phase.streaming); trials != 10 {
			t.Errorf("%s: it made %d trials, want 10", phase.name, trials)
		}
	}
}

func TestCopierIgnoresOneSlowTrial(t *testing.T) {
	var c sizeClass
	for range 3 {
		c.judge(far)
		c.judge(owningWins)
	}
	if c.streaming() {
		t.Error("noise has made it stream")
	}
}

func TestOutIsTheBuiltInCopy(t *testing.T) {
	src := make([]byte, 2*streamFrom)
	for i := range src {
		src[i] = byte(i%251 + 1)
	}
	sizes := []int{0, 1, streamFrom - 1, streamFrom, streamFrom + 1}
	for _, room := range sizes {
		for _, size := range sizes {
			got, want := make([]byte, len(src)), make([]byte, len(src))
			if n := Out(got[:room], src[:size]); n != copy(want[:room], src[:size]) || !bytes.Equal(got, want) {
				t.Errorf("%d bytes into %d: it returned %d, or copied wrongly", size, room, n)
			}
		}
	}
}

func TestCopiesAreBypassedOnlyWhileOwningIsKnownToWin(t *testing.T) {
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
	for _, v := range []verdict{owningWins, streamingWins, far} {
		class.judge(v)
		class.judge(v)
		if bypass := c.Bypass(simulatedCopy); bypass != (v == owningWins) {
			t.Errorf("after verdict %d, Bypass is %v", v, bypass)
		}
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
			c.classOf(size).judge(owningWins) // whatever the clock said, the reader is near
		}
		if !c.Bypass(size) {
			t.Errorf("%d bytes are still copied", size)
		}
	}
}

func TestEveryMethodCopiesExactly(t *testing.T) {
	const largest, margin = streamFrom<<8 + 3, 2 * linePair
	source, memory, zeros := sys.Aligned(largest+margin), sys.Aligned(largest+2*margin), make([]byte, margin)
	for i := range source {
		source[i] = byte(i%251 + 1)
	}
	for _, state := range []struct {
		class  sizeClass
		prompt bool
	}{{}, {prompt: true}, {class: sizeClass{verdict: far}}, {class: sizeClass{spent: trialEvery}}, {class: sizeClass{spent: trialEvery, verdict: far}}} {
		for _, size := range []int{0, 1, streamFrom - 1, streamFrom, streamFrom + 1, 3*streamFrom + 63, largest} {
			for _, shift := range [][2]int{{0, 0}, {1, 0}, {0, 7}, {63, 33}} {
				c := Copier{Prompt: state.prompt}
				for i := range c.classes {
					c.classes[i] = state.class
				}
				around := memory[shift[0]:][:size+margin+linePair]
				clear(around)
				dst, src := around[linePair:], source[shift[1]:][:size]
				c.Copy(dst[:size], src)
				if !bytes.Equal(dst[:size], src) || !bytes.Equal(dst[size:], zeros) || !bytes.Equal(around[:linePair], zeros[:linePair]) {
					t.Errorf("%+v is wrong for %d bytes at offsets %v", state, size, shift)
				}
			}
		}
	}
}
