package rma

import (
	"runtime"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Plain adds are many times faster than atomic ones, but need the part to themselves. So
// a long Accumulate locks the part, for a block at a time, and the other atomic calls stay out:
//
//	a long Accumulate                     any other
//	sets the part's holder                adds 1 to its own rank's busy
//	sees each rank's busy at 0            sees that the part has no holder
//	adds, plainly                         uses atomic instructions
//	clears the holder                     takes 1 from busy
//
// Each writes before it reads, so at least one sees the other. Only a holder is ever waited
// for, and it waits for nothing: if a rank stays busy, it too uses atomic instructions.
// The locks of a host's ranks are a table at the start of the window's region.
type lock struct {
	holder atomic.Uint32 // 1 more than the rank that has locked this rank's part, or 0
	wanted atomic.Bool   // a call is waiting for the holder
	_      [hostmem.LineSize - 8]byte
	busy   atomic.Int32 // how many calls this rank has under way, on any part
	_      [hostmem.LineSize - 4]byte
}

const (
	lockSize = 2 * hostmem.LineSize
	// blockSize is how much a neighbor adds before it lets others in.
	blockSize = 64 << 10
	// spins is how often a word is read in one wait: for about as long as a block takes.
	spins = 256
)

// isLong reports whether an access is worth locking for, which means reading a word of every neighbor.
func (w *window) isLong(op op, size int) bool {
	return op == opAccumulate && size >= (32+len(w.neighbors))*w.element
}

// enter reports whether atomic instructions may be used on p. If so, leave must follow.
func (w *window) enter(p *part) bool {
	if w.busy.Add(1); p.lock.holder.Load() == 0 {
		return true
	}
	w.leave()
	return false
}

func (w *window) leave() { w.busy.Add(-1) }

// tryAtomic tries an atomic access to memory, which is the bytes of p that it touches. It gives
// the old bits if it is of one number. It needs no engine lock, and waits only briefly.
func (w *window) tryAtomic(p *part, memory []byte, op op, data []byte, operands [2]uint64) (result outcome) {
	const tries = 4
	for range tries {
		if w.isLong(op, len(data)) {
			if w.tryLong(p, memory, data) {
				return result
			}
		} else if w.enter(p) {
			switch op {
			case opAccumulate:
				w.kind.Accumulate(memory, data)
			case opAdd:
				result.old = w.kind.Add(memory, operands[0])
			case opCompareAndSwap:
				result.old = w.kind.CompareAndSwap(memory, operands[0], operands[1])
			}
			w.leave()
			return result
		}
		p.lock.wanted.Store(true)
		if !spinUntil(func() bool { return p.lock.holder.Load() == 0 }) {
			yield() // the holder may need this CPU
		}
	}
	return outcome{locked: 1}
}

// tryLong adds src to memory, unless p is locked.
func (w *window) tryLong(p *part, memory, src []byte) bool {
	self := uint32(w.group.Rank() + 1)
	w.mapping.RLock()
	defer w.mapping.RUnlock()
	if !p.lock.holder.CompareAndSwap(0, self) {
		return false
	}
	if w.quiet() {
		w.sum.Apply(memory, memory, src)
	} else {
		w.kind.Accumulate(memory, src)
	}
	p.lock.holder.CompareAndSwap(self, 0)
	if p.lock.wanted.Load() { // or the next block would take the lock again first
		p.lock.wanted.Store(false)
		yield()
	}
	return true
}

// quiet reports whether every call that had entered a part has left it.
func (w *window) quiet() bool {
	for _, rank := range w.neighbors {
		if busy := &w.parts[rank].lock.busy; !spinUntil(func() bool { return busy.Load() == 0 }) {
			return false
		}
	}
	return true
}

// reclaimLocked clears what ranks that have gone have left in p's way. The group must not have failed.
func (w *window) reclaimLocked(p *part) {
	for _, rank := range w.neighbors {
		if w.group.Members[rank].Neighbor.Fate() != hostmem.Present {
			w.parts[rank].lock.busy.Store(0)
			p.lock.holder.CompareAndSwap(uint32(rank+1), 0)
		}
	}
}

func spinUntil(holds func() bool) bool {
	for range spins {
		if holds() {
			return true
		}
		sys.Pause()
	}
	return false
}

// yield lets another goroutine run, and another process.
func yield() {
	runtime.Gosched()
	sys.Yield()
}
