package engine

import (
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A transfer between neighbors can go straight from buffer to buffer. Package
// hostmem has the copy and its races; this file ties it to requests.
//
// That needs nothing of the sender, but the kernel's copy is slow, and so is any
// that takes fresh data from a distant cache. Two ranks that are both sending pass
// chunks through the lane sooner. Where only one is, pace.go decides.

// The flag of an offer to a neighbor says what its sender prefers.
const (
	singleCopy uint32 = iota
	nearChunks        // on trays if there are any; or a single copy, if that proves quicker
	farChunks         // through the lane, since the two are far or it is time to find out
)

// A habit is whether the program's large receives are followed by large sends. The
// rank that is last into an exchange finds the offers there before it has made its own.
type habit uint8

const (
	onlyReceives habit = iota
	sendsToo           // it began a send during its last single copy, or as expected
	sendExpected       // and a receive has since asked for chunks for that reason
)

// offeringLocked notes that a large send to a neighbor begins.
func (e *Engine) offeringLocked() {
	if e.output.habit == sendExpected || !e.mover.pulls.empty() {
		e.output.habit = sendsToo
	}
}

// chunksCameLocked notes that a message has arrived whole in chunks.
func (e *Engine) chunksCameLocked() {
	if e.output.habit == sendExpected {
		e.output.habit = onlyReceives
	}
}

func (e *Engine) preferenceLocked(p *peer, data []byte) uint32 {
	copier := &p.neighbor.Out.Copier
	switch {
	case e.config.Crowded || p == e.self:
		return singleCopy
	case p.writing: // the mover has the copier
		return max(p.preference, nearChunks)
	case e.host.Viewable(data) && copier.Bypass(len(data)):
		p.preference = singleCopy
	case copier.Near(len(data)):
		p.preference = nearChunks
	default:
		p.preference = farChunks
	}
	return p.preference
}

// ownSlot is the slot of an offer of this rank's, which must have one.
func (e *Engine) ownSlot(h *head) hostmem.Slot { return e.host.Self.Slot(int(h.slot), h.transfer) }

func (e *Engine) cut() hostmem.Cut {
	return hostmem.Cut{Help: e.config.Sizes.Help, Piece: e.config.Sizes.Piece}
}

// startPullLocked reports false if r's message must come in chunks.
func (e *Engine) startPullLocked(r *request) bool {
	p, h := r.peer, &r.head
	if p.neighbor == nil || h.slot == 0 || h.size == 0 {
		return false
	}
	slot, view := p.neighbor.Slot(int(h.slot), h.transfer), p.neighbor.View(h.address, int(h.size))
	// In an exchange, a sender that is not yet waiting soon will be. Otherwise, where the
	// buffers are mapped, the two share a single copy and that is as quick.
	switch {
	case slot.Abandoned():
		return false
	case h.flag == singleCopy:
	case e.output.slots.InUse():
		return false
	case e.output.habit != onlyReceives:
		e.output.habit = sendExpected
		return false
	case view != nil || !slot.Attended():
	case h.flag == farChunks:
		return false
	default:
		e.startTimingLocked(r)
		if r.way == byChunks {
			return false
		}
	}
	if send := p.sends[h.transfer]; p == e.self && send != nil {
		view = send.buf
	}
	if !r.copy.Begin(p.neighbor, slot, r.buf[:h.size], h.address, view, e.cut()) {
		return false
	}
	r.state = pulling
	r.touch()
	e.mover.pulls.push(&r.node, r)
	if r.copy.Divided() && p != e.self {
		e.notifyLocked(p, &head{envelope: envelope{kind: frameHelp}, transfer: h.transfer, address: sys.Address(r.buf)}, nil)
	}
	return true
}

func (e *Engine) onHelpLocked(p *peer, h *head) {
	r := p.sends[h.transfer]
	if r == nil || r.state != offered || r.head.slot == 0 || r.orphan || len(r.buf) == 0 {
		return
	}
	if r.copy.Begin(p.neighbor, e.ownSlot(&r.head), r.buf, h.address, nil, e.cut()) {
		r.state = helping
		e.mover.pushes.push(&r.node, r)
	}
}

// stopHelpingLocked returns r to offered, if it is helping. No piece of it may be in flight.
func (e *Engine) stopHelpingLocked(r *request) {
	if r.state == helping {
		e.mover.pushes.remove(&r.node)
		r.state, r.copy = offered, hostmem.Copy{}
	}
}

// endPullsLocked ends each pull that has nothing more to copy or to wait for.
func (e *Engine) endPullsLocked() {
	for r := range e.mover.pulls.all {
		if r == e.mover.piece.request {
			continue
		}
		p := r.peer
		doomed := r.withdrawn || r.group.err != nil || p.fate != present
		if doomed {
			r.copy.Stop()
		}
		// The program must not get its buffer back while the sender may write there.
		if !r.copy.Open() && (r.copy.Quiet() || p.fate != present) {
			e.endPullLocked(r, doomed)
		}
	}
}

func (e *Engine) endPullLocked(r *request, doomed bool) {
	p, whole := r.peer, r.copy.Finish()
	e.mover.pulls.remove(&r.node)
	r.copy = hostmem.Copy{}
	if !whole && !doomed {
		e.askForChunksLocked(r)
		return
	}
	var err error
	reply := frameTaken
	if whole {
		e.recordPaceLocked(r)
	} else {
		err, reply = e.cutShortLocked(r), frameReady // that frees the slot, and any chunks are dropped
		if r.group.closed.Load() {
			reply = frameRefused
		}
	}
	e.replyLocked(p, reply, &r.head)
	delete(p.receives, r.head.transfer)
	e.completeLocked(r, err)
}
