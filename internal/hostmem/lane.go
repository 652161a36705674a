package hostmem

import (
	"github.com/shmcomm/shmcomm/internal/copier"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/ring"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Lane is this rank's end of the ring into a neighbor. It is for one
// goroutine at a time.
type Lane struct {
	Shape  ring.Shape
	Copier copier.Copier // for the bodies of its records

	to     *Neighbor
	writer *ring.Writer
	lock   *laneLock    // nil if this rank has the ring to itself
	own    *ring.Writer // see Own
	unused uint32       // the ring's bit in lanesInUse, until this rank has set it
	uses   int          // counted by Frequent

	mark ring.Position // see Mark

	// Of the record between Reserve and Commit.
	tray Ticket
	warm bool
	// warmCopier is for trays that this rank has just read, whose lines it mostly owns.
	warmCopier copier.Copier
}

func (l *Lane) open(to *Neighbor, index int, shared bool) {
	layout := &to.host.layout
	lock, memory := layout.lane(to.host.segment, to.Rank, index)
	*l = Lane{Shape: layout.shape, to: to, writer: must(ring.NewWriter(memory, layout.shape)), unused: 1 << index}
	l.warmCopier.Reluctant = true
	if shared {
		l.lock = lock
	}
}

// LanesInUse has a bit for each of Lanes that may ever have held a record.
func (h *Host) LanesInUse() uint32 { return h.plate.lanesInUse.Load() & h.allLanes }

// Own returns the ring's writer if this rank has it to itself and has used it
// before, and else nil. A caller that commits a record there must wake the neighbor.
func (l *Lane) Own() *ring.Writer { return l.own }

// Shared reports whether other ranks write to the same ring.
func (l *Lane) Shared() bool { return l.lock != nil }

// frequentFrom is how many messages make a rank worth a lane of its own.
const frequentFrom = 16

// Frequent counts a message that is about to go. After enough of them on a
// shared lane, it moves this rank to a lane of its own, for good, if one is left. That
// waits until the neighbor has read all that came before, so order is kept.
func (l *Lane) Frequent() {
	l.uses++
	given := &l.to.plate.lanesGiven
	if l.lock == nil || l.uses < frequentFrom || given.Load() >= maxLanes-sharedLanes || !l.Drained() {
		return
	}
	if index := sharedLanes + int(given.Add(1)) - 1; index < maxLanes {
		l.open(l.to, index, false)
	}
}

// Reserve returns the room for one record, or reports false if there is none
// now. After it succeeds, the caller must call Commit or Cancel. It never
// waits: a shared lane that another rank holds counts as full. With wantTray the body
// may be on one, and Reserve and Cancel count as uses of the host's Trays.
func (l *Lane) Reserve(headLen, bodyLen int, wantTray bool) (head, body []byte, ok bool) {
	if l.unused != 0 {
		l.to.plate.lanesInUse.Or(l.unused)
		l.unused = 0
		if l.lock == nil {
			l.own = l.writer
		}
	}
	if l.lock != nil && !l.tryLock() {
		return nil, nil, false
	}
	trays := &l.to.host.Trays
	if l.tray = (Ticket{}); wantTray && headLen+bodyLen > ring.MaxHead {
		l.tray, l.warm = trays.take(l.to, bodyLen)
	}
	if !l.OnTray() {
		head, body, ok = l.writer.Reserve(headLen, bodyLen)
	} else if head, body, ok = l.writer.Reserve(headLen, TicketSize); ok {
		*sys.At[Ticket](body) = l.tray
		body = trays.Body(l.tray)
	}
	if !ok {
		l.Cancel()
	}
	return head, body, ok
}

// OnTray reports whether the reserved record holds a Ticket in place of its body.
// Its head must tell the reader so.
func (l *Lane) OnTray() bool { return l.tray.size != 0 }

// Commit publishes the reserved record, and wakes the neighbor if it sleeps.
func (l *Lane) Commit() {
	l.writer.Commit()
	if l.lock != nil {
		l.unlock()
	}
	l.to.Wake()
}

// Fill copies data into the body that Reserve returned.
func (l *Lane) Fill(body, data []byte) {
	if l.OnTray() && l.warm {
		l.warmCopier.Copy(body[:cap(body)], data)
	} else {
		l.Copier.Copy(body[:cap(body)], data)
	}
}

// expectUpTo is about what the processor can fetch while the caller goes on.
const expectUpTo = 4 << 10

// Expect starts to fetch, for writing, the room for a next body of that size. It
// is for a rank that has nothing to read meanwhile.
func (l *Lane) Expect(size int) {
	if l.own != nil && !l.OnTray() && !l.Copier.Streams(size) {
		sys.OwnAll(l.own.NextBody(min(size, expectUpTo)))
	}
}

// Cancel gives up the reserved record.
func (l *Lane) Cancel() {
	if l.OnTray() {
		l.to.host.Trays.Keep(l.to, l.tray)
	}
	if l.lock != nil {
		l.unlock()
	}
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
// and then wake this rank. The caller has armed a bell, and tries again afterwards.
func (l *Lane) WantRoom() {
	l.to.block.wantRoom.Add(l.to.host)
	l.to.Rouse()
}

// MadeRoom is for a rank that has released records from its lanes.
func (h *Host) MadeRoom() { h.wantRoom.Wake(h) }
