package chaos

import (
	"math/rand/v2"

	"github.com/shmcomm/shmcomm/comm"
)

// A pool lends buffers in turn, from the heap and from Alloc. Each is poisoned
// as soon as its call returns: a peer that still reads it gets wrong data, and
// one that still writes to it is caught when the buffer's turn comes again.
type pool struct {
	buffers [poolSize][]uint64 // each as long as when it was last lent
	next    int
}

const (
	poolSize = 5
	poison   = 0xdead_dead_dead_dead
)

func newPool(world *comm.Comm, words int, random *rand.Rand) *pool {
	p := new(pool)
	for i := range p.buffers {
		if random.IntN(2) == 0 {
			p.buffers[i] = make([]uint64, 0, words)
			continue
		}
		buf, err := comm.Alloc[uint64](world, words)
		expect(err == nil, "%v", err)
		p.buffers[i] = buf[:0]
	}
	return p
}

// borrow returns a buffer, which must be retired before the pool has gone round.
func (p *pool) borrow(words int) []uint64 {
	buf := &p.buffers[p.next%poolSize]
	p.next++
	checkPoison(*buf)
	*buf = (*buf)[:words]
	return *buf
}

func (p *pool) checkAll() {
	for _, buf := range p.buffers {
		checkPoison(buf)
	}
}

// retire works from the back, to meet a peer that is still copying from the front.
func retire(buffers ...[]uint64) {
	for _, buf := range buffers {
		for i := len(buf) - 1; i >= 0; i-- {
			buf[i] = poison
		}
	}
}

func checkPoison(buf []uint64) { verify("a buffer whose call had returned", buf, poison, 0) }

// fill makes buf count up from first.
func fill(buf []uint64, first uint64) []uint64 {
	for i := range buf {
		buf[i] = first + uint64(i)
	}
	return buf
}

func verify(what string, buf []uint64, first, step uint64) {
	for i, got := range buf {
		if want := first + uint64(i)*step; got != want {
			expect(false, "%s holds %#x at word %d of %d; want %#x", what, got, i, len(buf), want)
		}
	}
}

// drawSize returns from 1 to most. Half are large; the rest spread over every magnitude.
func drawSize(random *rand.Rand, most int) int {
	return 1 + random.IntN(max(1, most>>(random.IntN(2)*random.IntN(18))))
}
