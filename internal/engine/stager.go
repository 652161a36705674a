package engine

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A stager copies into shared memory that another rank is about to read.
//
// An ordinary store must first take its line back from the last reader's
// cache. Between cores that share a cache that is cheap, but between dies or
// sockets it costs three times as much as streaming the data to memory. Which
// case holds can change, as threads and virtual CPUs move, so the stager times
// a copy now and then. It is for one goroutine at a time.
type stager struct {
	classes [8]stagerClass // by the power of two of the size
	fence   atomic.Uint32
}

type stagerClass struct {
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

func (s *stager) copy(dst, src []byte) {
	if len(src) < streamFrom || !sys.CanStream {
		copy(dst, src)
	} else {
		s.copyLarge(dst[:len(src)], src)
	}
}

func (s *stager) copyLarge(dst, src []byte) {
	c := &s.classes[min(bits.Len(uint(len(src)/streamFrom)), len(s.classes))-1]
	c.copies++
	switch {
	case c.copies%remeasureEvery == 1 || c.streaming && c.copies%sampleEvery == 1:
		// Noise only adds time, so believe a fall at once and a rise slowly.
		if cost := s.timed(sys.Stream, dst, src); c.streamed == 0 || cost < c.streamed {
			c.streamed = cost
		} else {
			c.streamed += min(cost-c.streamed, c.streamed) / 4
		}
	case c.dissent > 0 || c.copies%trialEvery == 0 || !c.streaming && c.copies%sampleEvery == 0:
		// Streaming also sends the reader to memory, so it has to win clearly.
		cost := s.timed(func(dst, src []byte) { copy(dst, src) }, dst, src)
		if stream := 2*cost > 3*c.streamed; stream == c.streaming {
			c.dissent = 0
		} else if c.dissent++; c.dissent == samplesToSwitch {
			c.streaming, c.dissent = stream, 0
		}
	case c.streaming:
		sys.Stream(dst, src)
	default:
		copy(dst, src)
	}
}

func (s *stager) timed(move func(dst, src []byte), dst, src []byte) time.Duration {
	start := time.Since(epoch)
	move(dst, src)
	s.fence.Add(1) // waits for the stores
	return (time.Since(epoch) - start) * (64 << 10) / time.Duration(len(src))
}
