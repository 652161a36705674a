package hostmem

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A rank's pipe is a few buffers for the bodies of its frames that are too long for a lane, to any
// neighbor. Their size does not depend on the number of ranks. The sender takes one, fills it and
// names it in a frame. The receiver copies it out and returns it.
const (
	pipeBuffers = 8
	pipeShare   = 4 // a buffer is that part of Config.LaneBytes
)

// pipeWords count the times that each buffer has been returned.
type pipeWords struct {
	returned [pipeBuffers]atomic.Uint32
	_        [LineSize - 4*pipeBuffers]byte
}

// A Pipe is the sender's end, for one goroutine at a time. Buffers are numbered from 1.
type Pipe struct {
	self    *Neighbor
	out     uint8               // a bit for each buffer that was not back at the last look
	taken   [pipeBuffers]uint32 // a buffer is back once its count of returns equals this
	holders [pipeBuffers]*Neighbor
}

// BufferSize is the longest body.
func (p *Pipe) BufferSize() int { return len(p.self.pipe) / pipeBuffers }

// NextFree returns the number of a free buffer, or 0. It looks for those that have
// come back only once it has used the rest, since that takes a line from the receivers.
func (p *Pipe) NextFree() int {
	if p.out == 1<<pipeBuffers-1 {
		for index := range pipeBuffers {
			if p.self.block.pipe.returned[index].Load() == p.taken[index] {
				p.out &^= 1 << index
			}
		}
	}
	return (bits.TrailingZeros8(^p.out) + 1) % (pipeBuffers + 1)
}

// Take gives a free buffer to a frame for a neighbor.
func (p *Pipe) Take(number int, to *Neighbor) []byte {
	p.out |= 1 << (number - 1)
	p.taken[number-1]++
	p.holders[number-1] = to
	return p.self.PipeBuffer(number)
}

// Starves reports whether other ranks hold every buffer, so that waiting for one might be waiting for them.
func (p *Pipe) Starves(n *Neighbor) bool {
	return p.NextFree() == 0 && !slices.Contains(p.holders[:], n)
}

// Reclaim frees those that a neighbor held when it went. It must return none after that.
func (p *Pipe) Reclaim(n *Neighbor) {
	for index, holder := range p.holders {
		if holder == n {
			p.taken[index] = p.self.block.pipe.returned[index].Load()
		}
	}
}

// PipeBuffer returns one of the neighbor's, or nil if it has none of that number.
func (n *Neighbor) PipeBuffer(number int) []byte {
	if size := len(n.pipe) / pipeBuffers; uint(number-1) < pipeBuffers {
		return n.pipe[(number-1)*size:][:size:size]
	}
	return nil
}

// ExpectReturn starts to fetch the word that ReturnPipeBuffer writes.
func (n *Neighbor) ExpectReturn() { sys.Own(&sys.BytesOf(&n.block.pipe)[0]) }

// ReturnPipeBuffer is for a receiver that has finished reading it.
func (n *Neighbor) ReturnPipeBuffer(number int) {
	n.block.pipe.returned[number-1].Add(1)
	n.Ring()
}
