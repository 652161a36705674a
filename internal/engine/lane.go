package engine

import (
	"fmt"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/shm"
)

// neighbor is the part of a peer that shares this rank's segment.
type neighbor struct {
	place     int // among the host's ranks
	block     *rankBlock
	writer    *shm.Writer
	reader    *shm.Reader // of the lane that the neighbor writes to
	lock      *laneLock   // nil if this rank has the lane to itself
	lockedOut bool        // the last write found the lock held
	shape     shm.Shape

	window annex.Window
	reach  reach
}

func (e *Engine) layLanes(l layout, me int) {
	must := func(err error) {
		if err != nil {
			panic(err) // only bad Sizes can do this
		}
	}
	for place, p := range e.local {
		lock, ring := l.lane(e.config.Segment, place, me)
		writer, err := shm.NewWriter(ring, l.shape)
		must(err)
		p.neighbor = neighbor{place: place, block: l.rankBlock(e.config.Segment, place), writer: writer, shape: l.shape}
		p.window = annex.Window{Store: e.config.Annex, Directory: &p.block.extents}
		if l.shared(me) {
			p.lock = lock
		}
	}
	for sender := range l.lanes {
		_, ring := l.lane(e.config.Segment, me, sender)
		reader, err := shm.NewReader(ring, l.shape)
		must(err)
		e.lanes = append(e.lanes, reader)
	}
	for place, p := range e.local {
		if p.reader = e.lanes[place%l.lanes]; p.lock == nil && e.config.Recorder == nil {
			p.quickLimit = e.eagerLimit(p)
		}
	}
}

func (e *Engine) writeLane(p *peer, h *head, body []byte) bool {
	if e.closing.announced {
		return true // nobody reads what a rank writes after leaving
	}
	h.place = uint16(e.self.place)
	if p.lock == nil {
		if !e.writeRing(p.writer, h.bytes(), body) {
			return false
		}
	} else if !e.writeSharedLane(p, h, body) {
		return false
	}
	if h.kind.urgent() {
		p.block.rouse()
	} else {
		p.block.ring()
	}
	return true
}

func (e *Engine) writeRing(w *shm.Writer, head, body []byte) bool {
	headRoom, bodyRoom, ok := w.Reserve(len(head), len(body))
	if ok {
		e.stager.copy(bodyRoom, body)
		copy(headRoom, head)
		w.Commit()
	}
	return ok
}

// writeSharedLane never waits for the lock: a held lane counts as a full one.
func (e *Engine) writeSharedLane(p *peer, h *head, body []byte) bool {
	holder := p.lock.holder.Load()
	p.lockedOut = holder != 0 && fate(e.host.fates[(holder-1)%job.MaxRanksPerHost].Load()) == present ||
		!p.lock.holder.CompareAndSwap(holder, uint32(e.self.place+1))
	if p.lockedOut {
		return false
	}
	p.writer.Resume(shm.Position(p.lock.position.Load()))
	written := e.writeRing(p.writer, h.bytes(), body)
	p.lock.position.Store(uint64(p.writer.Position()))
	p.lock.holder.Store(0)
	return written
}

func (e *Engine) drainLanes(until *request) {
	for _, lane := range e.lanes {
		if lane.Ready() {
			e.drain(lane, until)
		}
	}
}

// drain handles at least every frame that is now in a lane, unless until is
// done first: later messages then stay put, which may save them a copy.
func (e *Engine) drain(lane *shm.Reader, until *request) {
	var h head
	for range e.self.shape.Records {
		raw, body, ok, err := lane.Peek()
		if ok {
			if err = h.parse(raw); err == nil && int(h.place) >= len(e.local) {
				err = errBadFrame
			}
			if err == nil {
				err = e.handle(e.local[h.place], &h, body)
			}
			lane.Release()
		}
		if err != nil {
			e.abort(e.config.Rank, fmt.Errorf("something has overwritten the shared segment: %w", err))
		}
		if !ok || until != nil && until.state == done {
			break
		}
	}
	e.self.block.wantRoom.wake(e.local)
}
