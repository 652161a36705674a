package hostmem

import (
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/shm"
)

// A Lane is this rank's end of the ring into a neighbor. It is for one
// goroutine at a time.
type Lane struct {
	Shape shm.Shape

	to     *Neighbor
	writer *shm.Writer
	lock   *laneLock // nil if this rank has the ring to itself
}

// Own returns the ring's writer if no other rank shares it, and else nil. A
// caller that commits a record there must wake the neighbor.
func (l *Lane) Own() *shm.Writer {
	if l.lock != nil {
		return nil
	}
	return l.writer
}

// Reserve returns the room for one record, or reports false if there is none
// now. After it succeeds, the caller must call Commit or Cancel. It never
// waits: a shared lane that another rank holds counts as full.
func (l *Lane) Reserve(headLen, bodyLen int) (head, body []byte, ok bool) {
	if l.lock != nil && !l.tryLock() {
		return nil, nil, false
	}
	head, body, ok = l.writer.Reserve(headLen, bodyLen)
	if !ok {
		l.Cancel()
	}
	return head, body, ok
}

// Commit publishes the reserved record, and wakes the neighbor if it sleeps.
func (l *Lane) Commit() {
	l.writer.Commit()
	if l.lock != nil {
		l.unlock()
	}
	l.to.Wake()
}

// Cancel gives up the reserved record.
func (l *Lane) Cancel() {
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
	l.writer.Resume(shm.Position(l.lock.position.Load()))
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

// WantRoom has the neighbor drain its lanes, even if its program is computing,
// and then wake this rank. The caller has armed a bell, and tries again afterwards.
func (l *Lane) WantRoom() {
	l.to.block.wantRoom.Add(l.to.host)
	l.to.Rouse()
}

// MadeRoom is for a rank that has released records from its lanes.
func (h *Host) MadeRoom() { h.Self.block.wantRoom.Wake(h) }
