// Package copier finds and uses the quickest way to copy into memory that another core is to read.
package copier

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Copier copies into shared memory that another process is about to read.
//
// An ordinary store must first take its line back from the last reader's
// cache. Between cores that share a cache that is cheap, but between dies or
// sockets it costs several times as much as streaming the data to memory. Which
// case holds can change, as threads and virtual CPUs move, so now and then a
// Copier makes the start of a copy both ways, and times them. It is for one
// goroutine at a time.
type Copier struct {
	// By the power of two of the size. The last has all the larger.
	classes [3]sizeClass
	fence   atomic.Uint32
	// Prompt says that one reader copies the data out at once. Overwriting
	// then wins both near and far, where the processor has it.
	Prompt bool
}

// A sizeClass is what is known of copies of about one size.
type sizeClass struct {
	spent   int32 // bytes since the last trial, up to trialEvery
	verdict verdict
	dissent bool // the last trial gave another
}

// A verdict is what a trial shows of the way to the reader.
type verdict uint8

const (
	owningWins    verdict = iota
	streamingWins         // by little enough that the two may yet share a cache
	far                   // streaming wins by so much that they share none
)

func (c *sizeClass) streaming() bool { return c.verdict != owningWins }

const (
	owningFrom = 1 << 10
	streamFrom = 1536
	trialEvery = 1 << 20
	// bypassesPerCopy is how much longer bytes that are not copied put off a trial.
	bypassesPerCopy = 16
	trialPart       = 8 << 10 // the most that a trial copies each way
	linePair        = 128     // which each of those parts fills whole
)

var epoch = time.Now()

// Copy is the built-in copy, except that dst must be at least as long as src, and
// that the rest of it may be spoiled.
func (c *Copier) Copy(dst, src []byte) {
	if len(src) < owningFrom {
		copy(dst, src)
	} else {
		c.copyLarge(dst, src)
	}
}

// Bypass reports whether the reader had better read size bytes where they lie, if
// it can, than have them copied. That is so while ordinary stores win, except that
// some copies must be made in order to know.
func (c *Copier) Bypass(size int) bool {
	if size < streamFrom || !sys.CanStream {
		return true
	}
	class := c.classOf(size)
	return class.verdict == owningWins && class.spend(min(size, trialEvery)/bypassesPerCopy)
}

// classOf is for a size from streamFrom.
func (c *Copier) classOf(size int) *sizeClass {
	return &c.classes[min(bits.Len(uint(size/streamFrom)), len(c.classes))-1]
}

func (c *Copier) copyLarge(dst, src []byte) {
	if len(src) < streamFrom || !sys.CanStream {
		sys.CopyOwning(dst, src)
		return
	}
	if sys.CanOverwrite && c.Prompt {
		sys.Overwrite(dst, src)
		return
	}
	class := c.classOf(len(src))
	if !class.spend(len(src)) {
		part := min(len(src)/2, trialPart) &^ (linePair - 1)
		class.judge(verdictOf(c.try(dst, src, part)))
		dst, src = dst[2*part:], src[2*part:]
	}
	switch {
	case sys.CanOverwrite && class.verdict != far:
		sys.Overwrite(dst, src)
	case class.streaming():
		sys.Stream(dst, src)
	default:
		sys.CopyOwning(dst, src)
	}
}

// try copies that many bytes one way and as many the other.
func (c *Copier) try(dst, src []byte, part int) (owning, streaming time.Duration) {
	start := c.clock()
	sys.CopyOwning(dst, src[:part])
	middle := c.clock()
	sys.Stream(dst[part:2*part], src[part:2*part])
	return middle - start, c.clock() - middle
}

func (c *Copier) clock() time.Duration {
	c.fence.Add(1) // an atomic operation waits for the stores before it
	return time.Since(epoch)
}

// spend counts size bytes towards the next trial, or reports false if that is due.
func (c *sizeClass) spend(size int) bool {
	c.spent = int32(min(int(c.spent)+size, trialEvery))
	return c.spent < trialEvery
}

// verdictOf has streaming win only by a margin, since it also sends the reader to memory.
// On an AMD Zen 4, owning takes up to 2.6 times as long within a die, and 6 to 10 between dies.
func verdictOf(owning, streaming time.Duration) verdict {
	switch {
	case 2*owning > 7*streaming:
		return far
	case 8*owning > 9*streaming:
		return streamingWins
	}
	return owningWins
}

// judge changes the verdict after two trials in a row against it.
func (c *sizeClass) judge(trial verdict) {
	if c.dissent {
		c.verdict = trial
	}
	if c.dissent = trial != c.verdict; !c.dissent { // else the next copy is a trial too
		c.spent = 0
	}
}

// Out is the built-in copy, from shared memory that another core has just written.
func Out(dst, src []byte) int {
	if len(src) >= streamFrom && sys.CanOverwrite {
		return sys.Overwrite(dst, src)
	}
	return copy(dst, src)
}
