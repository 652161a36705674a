package hostmem

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Copier copies into shared memory that another rank is about to read.
//
// An ordinary store must first take its line back from the last reader's
// cache. Between cores that share a cache that is cheap, but between dies or
// sockets it costs three times as much as streaming the data to memory. Which
// case holds can change, as threads and virtual CPUs move, so a Copier times
// a copy now and then. It is for one goroutine at a time.
type Copier struct {
	classes [8]sizeClass // by the power of two of the size
	fence   atomic.Uint32
}

// A sizeClass is what is known of copies of about one size.
type sizeClass struct {
	copies    uint32
	streaming bool
	dissent   int           // samples in a row that favour the other way
	streamed  time.Duration // for each 64 KiB; 0 until measured
}

const (
	streamFrom = 2 << 10

	// In copies. Timing the way not in use slows that copy, so it is rarer.
	sampleEvery     = 8
	trialEvery      = 32
	remeasureEvery  = 256
	samplesToSwitch = 2
)

var epoch = time.Now()

// Copy is the built-in copy. Dst must be at least as long as src.
func (c *Copier) Copy(dst, src []byte) {
	if len(src) < streamFrom || !sys.CanStream {
		copy(dst, src)
	} else {
		c.copyLarge(dst, src)
	}
}

func (c *Copier) copyLarge(dst, src []byte) {
	dst = dst[:len(src)]
	class := &c.classes[min(bits.Len(uint(len(src)/streamFrom)), len(c.classes))-1]
	switch class.next() {
	case timeStreaming:
		class.noteStreamed(c.timed(sys.Stream, dst, src))
	case timePlain:
		class.notePlain(c.timed(func(dst, src []byte) { copy(dst, src) }, dst, src))
	case stream:
		sys.Stream(dst, src)
	default:
		copy(dst, src)
	}
}

// timed returns what move takes for each 64 KiB.
func (c *Copier) timed(move func(dst, src []byte), dst, src []byte) time.Duration {
	start := time.Since(epoch)
	move(dst, src)
	c.fence.Add(1) // an atomic operation waits for the stores before it
	return (time.Since(epoch) - start) * (64 << 10) / time.Duration(len(src))
}

// A method is a way to make one copy.
type method uint8

const (
	plain method = iota
	stream
	timePlain
	timeStreaming
)

// next says how to make the next copy.
func (c *sizeClass) next() method {
	c.copies++
	switch {
	case c.copies%remeasureEvery == 1 || c.streaming && c.copies%sampleEvery == 1:
		return timeStreaming
	case c.dissent > 0 || c.copies%trialEvery == 0 || !c.streaming && c.copies%sampleEvery == 0:
		return timePlain
	case c.streaming:
		return stream
	}
	return plain
}

// noteStreamed believes a fall at once and a rise slowly, since noise only adds time.
func (c *sizeClass) noteStreamed(cost time.Duration) {
	if c.streamed == 0 || cost < c.streamed {
		c.streamed = cost
	} else {
		c.streamed += min(cost-c.streamed, c.streamed) / 4
	}
}

// notePlain switches method after enough samples in a row against the present
// one. Streaming also sends the reader to memory, so it has to win clearly.
func (c *sizeClass) notePlain(cost time.Duration) {
	streamingWins := 2*cost > 3*c.streamed
	if streamingWins == c.streaming {
		c.dissent = 0
		return
	}
	c.dissent++
	if c.dissent == samplesToSwitch {
		c.streaming, c.dissent = streamingWins, 0
	}
}
