package hostmem

import (
	"math/bits"

	"github.com/shmcomm/shmcomm/internal/copier"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/ring"
)

// A Lane is this rank's end of the ring into a neighbor. It is for one
// goroutine at a time.
type Lane struct {
	Shape  ring.Shape
	Copier copier.Copier // for the bodies of its records

	to     *Neighbor
	writer ring.Writer
	lock   *laneLock // nil if this rank has the ring to itself
	unused uint32    // the ring's bit in lanesInUse, until this rank has set it
	uses   int       // of a shared lane

	mark ring.Position // see Mark
}

func (l *Lane) open(to *Neighbor, index int, shared bool) {
	layout := &to.host.layout
	lock, memory := layout.lane(to.host.segment, to.Rank, index)
	*l = Lane{Shape: layout.shape, to: to, writer: *must(ring.NewWriter(memory, layout.shape)), unused: 1 << index}
	l.Copier.Prompt = true
	if shared {
		l.lock = lock
	}
}

// LanesInUse has a bit for each of Lanes that may ever have held a record.
func (h *Host) LanesInUse() uint32 { return h.summary.lanesInUse.Load() & h.allLanes }

// HasArrivals reports whether there is a record in any lane, or news. It needs no lock.
func (h *Host) HasArrivals() bool {
	for lanes := h.LanesInUse(); lanes != 0; lanes &= lanes - 1 {
		if h.Lanes[bits.TrailingZeros32(lanes)].Watch() {
			return true
		}
	}
	return h.HasNews()
}

// Shared reports whether other ranks write to the same ring.
func (l *Lane) Shared() bool { return l.lock != nil }

// frequentFrom is how many calls of Reserve make a rank worth a lane of its own.
const frequentFrom = 16

// Reserve returns the cell and the body of a record, or a nil cell if there is no room now.
// The caller must then Commit. It never waits: a shared lane that another rank holds counts as full.
func (l *Lane) Reserve(headLen, bodyLen int) (*ring.Cell, []byte) {
	if (l.unused != 0 || l.lock != nil) && !l.enter() {
		return nil, nil
	}
	c, body := l.writer.Claim(headLen, bodyLen)
	if c != nil {
		return c, body
	}
	// Going on with a cell or two would have both ranks wait for the same line at each record.
	l.writer.Look(l.Shape.Records / 4)
	if c, body = l.writer.Claim(headLen, bodyLen); c == nil && l.lock != nil {
		l.unlock()
	}
	return c, body
}

// enter is for a lane that is shared or has yet to be used. A rank that has sent often
// on a shared one moves to one of its own, for good, if one is left. That waits until
// the neighbor has read all that came before, so order is kept.
func (l *Lane) enter() bool {
	given := &l.to.summary.lanesGiven
	if l.uses++; l.lock != nil && l.uses >= frequentFrom && given.Load() < maxLanes-sharedLanes && l.Drained() {
		if index := sharedLanes + int(given.Add(1)) - 1; index < maxLanes {
			l.open(l.to, index, false)
		}
	}
	if l.unused != 0 {
		l.to.summary.lanesInUse.Or(l.unused)
		l.unused = 0
	}
	return l.lock == nil || l.tryLock()
}

// Commit publishes the reserved record, and wakes the neighbor if it sleeps.
func (l *Lane) Commit() {
	l.writer.Commit()
	if l.lock != nil {
		l.unlock()
	}
	l.to.Ring()
}

// tryLock takes the lock if it is free or its holder has gone. If it fails, the
// holder's unlock will wake this rank.
func (l *Lane) tryLock() bool {
	if !l.take() {
		l.lock.turned.Add(l.to.host)
		if !l.take() {
			return false
		}
	}
	l.writer.Resume(ring.Position(l.lock.position.Load()))
	return true
}

func (l *Lane) take() bool {
	h := l.to.host
	holder := l.lock.holder.Load()
	if holder != 0 && Fate(h.block.fates[(holder-1)%job.MaxRanksPerHost].Load()) == Present {
		return false
	}
	return l.lock.holder.CompareAndSwap(holder, uint32(h.Self.Rank+1))
}

func (l *Lane) unlock() {
	l.lock.position.Store(uint64(l.writer.Position()))
	l.lock.holder.Store(0)
	l.lock.turned.Wake(l.to.host)
}

// Drained reports whether the neighbor has read all that this rank wrote.
func (l *Lane) Drained() bool { return l.writer.Drained() }

// Mark remembers the record that was last committed.
func (l *Lane) Mark() { l.mark = l.writer.Position() }

// MarkUnread reports whether the neighbor has yet to read that record.
func (l *Lane) MarkUnread() bool { return l.writer.Unread(l.mark) }

// WantRoom has the neighbor drain its lanes, even if its program is computing,
// and then call MadeRoom, which wakes this rank. The caller has armed a bell, and tries again afterwards.
func (l *Lane) WantRoom() {
	l.to.block.wantRoom.Add(l.to.host)
	l.to.Rouse()
}

// MadeRoom is for a rank that has released records from its lanes.
func (h *Host) MadeRoom() { h.wantRoom.Wake(h) }
