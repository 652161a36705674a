package engine

import (
	"bytes"
	"slices"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/list"
	"github.com/shmcomm/shmcomm/internal/match"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Peer is a rank as this one knows it, itself included.
type Peer struct {
	// These never change. Either Neighbor or Link is nil.
	Identity   link.Identity
	Host       int // with Identity.Job, equal for ranks that share a segment
	Neighbor   *hostmem.Neighbor
	Link       *link.Link
	eagerLimit int

	// Fate is set by DropLocked.
	Fate link.Fate
	// Excused is cleared by each of the program's messages to it.
	Excused bool
	// activity counts its frames and the chunks moved to or from it, so that a
	// cancelled call can tell a busy peer from a stopped one.
	activity uint32

	owed [frame.Traffics]int // credits that this rank has used at the peer
	free [frame.Traffics]int // the peer's that are free here, but not yet given back

	// Frames in queue go first and in order. Streams take turns at the room that is left.
	queue, streams list.List[transfer]
	backlogged     bool
	node           list.Node[Peer] // in copies.senders

	// Transfers in progress, by the sender's id.
	sends, receives map[uint64]*transfer
	unmatched       map[uint64]*match.Message // the RTS of each that no receive has matched

	failedSends []Handle // see gapLocked
}

// NewGuestLocked returns a rank of another job. The engine must be listening.
func (e *Engine) NewGuestLocked(identity link.Identity, host int, address, secret string, meeting uint64) *Peer {
	p := &Peer{Identity: identity, Host: host, eagerLimit: e.Config.Sizes.EagerRemote}
	p.Link = e.Network.Add(p, identity, address, secret, meeting)
	return p
}

// Culprit is p as an error blames it.
func (p *Peer) Culprit() *fault.Culprit { return (*fault.Culprit)(&p.Identity) }

// EagerLimit is the longest eager message to or from p.
func (p *Peer) EagerLimit() int { return p.eagerLimit }

// ActivityLocked returns a number that changes when anything passes to or from p.
func (p *Peer) ActivityLocked() uint64 { return uint64(p.activity) + uint64(p.owed[frame.User])<<32 }

// QueuedLocked reports whether any frame for p waits for room.
func (p *Peer) QueuedLocked() bool { return !p.queue.Empty() }

// BusyLocked reports whether anything for p has yet to go out.
func (p *Peer) BusyLocked() bool { return !p.queue.Empty() || len(p.sends) > 0 }

// UndeliveredLocked reports whether a message whose send has succeeded would be lost if this rank went now.
func (p *Peer) UndeliveredLocked() bool {
	return p.hasDetached() || p.undelivered(frame.User) || p.undelivered(frame.Collective)
}

func (p *Peer) undelivered(traffic frame.Traffic) bool {
	for t := range p.queue.All {
		if t.head.Kind == frame.Data && t.head.Traffic == traffic {
			return true
		}
	}
	return p.Link != nil && p.Link.Unacknowledged(traffic)
}

func (p *Peer) hasDetached() bool {
	for _, t := range p.sends {
		if t.detached {
			return true
		}
	}
	return false
}

// writeLocked sends one frame whole, or reports false if there is no room now. It pays no heed to p's queue.
// For a lane it sets h.Local, keeping any pipe buffer that the caller has named there.
func (e *Engine) writeLocked(p *Peer, h *frame.Head, body []byte, pace link.Pace) bool {
	if p.Link != nil {
		return p.Link.Write(h, body, pace)
	}
	if e.silent {
		return true
	}
	lane, buffer, inLane := &p.Neighbor.Out, int(h.Local>>frame.BufferShift), body
	if length := uint32(len(body)); len(body) > e.laneLimit {
		if buffer, inLane = e.Host.Pipe.NextFree(), sys.BytesOf(&length); buffer == 0 {
			return false
		}
	}
	cell, room := lane.Reserve(h.Len(), len(inLane))
	if cell == nil {
		return false
	}
	if len(body) > e.laneLimit {
		lane.Copier.Copy(e.Host.Pipe.Take(buffer, p.Neighbor), body)
	}
	lane.Copier.Copy(room[:cap(room)], inLane)
	h.Local = e.local | uint16(buffer)<<frame.BufferShift
	copy(cell.Data[:], h.Bytes())
	switch lane.Commit(); {
	case h.Traffic == frame.User && (h.Kind == frame.Eager || h.Kind == frame.Data):
		lane.Mark()
	case h.Kind.Urgent():
		p.Neighbor.Rouse()
	}
	return true
}

// PostLocked sends a frame that no call waits for, in order, unless p has gone. It keeps neither part.
func (e *Engine) PostLocked(p *Peer, h *frame.Head, body []byte, pace link.Pace) {
	if p.Fate == link.Present && !(p.queue.Empty() && e.writeLocked(p, h, body, pace)) {
		t := e.newTransfer(nil, p, h)
		t.data = bytes.Clone(body)
		e.enqueueLocked(t)
	}
}

// replyLocked sends a frame about the same transfer as h.
func (e *Engine) replyLocked(p *Peer, kind frame.Kind, h *frame.Head, flag bool) {
	var reply frame.Head
	reply.Kind, reply.ID, reply.Slot, reply.Flag = kind, h.ID, h.Slot, frame.FlagIf(flag)
	e.PostLocked(p, &reply, nil, link.Now)
}

func (e *Engine) enqueueLocked(t *transfer) {
	p := t.peer
	t.state = queued
	if p.queue.Push(&t.node, t); !p.backlogged {
		p.backlogged, e.backlog = true, append(e.backlog, p)
		e.RemindLocked(progress.Soon) // the call that caused this may return without waiting
	}
}

// flushLocked writes the queued frames that there is room for, and reports whether there were any.
func (e *Engine) flushLocked() (wrote bool) {
	if len(e.backlog) == 0 {
		return false
	}
	for i := 0; i < len(e.backlog); i++ {
		p := e.backlog[i]
		for t := p.queue.First(); t != nil; t = p.queue.First() {
			pace := link.Now
			if t.node.Next() != nil {
				pace = link.Followed
			}
			if len(t.body()) > e.laneLimit && p.Neighbor != nil && e.Host.Pipe.Starves(p.Neighbor) {
				e.uncarryLocked(t)
			}
			if !e.writeLocked(p, &t.head, t.body(), pace) {
				break
			}
			p.queue.Remove(&t.node)
			e.writtenLocked(t)
			wrote = true
		}
	}
	e.backlog = slices.DeleteFunc(e.backlog, func(p *Peer) bool {
		p.backlogged = !p.queue.Empty()
		return !p.backlogged
	})
	return wrote
}

// WantRoomLocked has the neighbors for which something is waiting drain their lanes.
func (e *Engine) WantRoomLocked() {
	want := func(p *Peer) bool {
		if p.Neighbor != nil {
			p.Neighbor.Out.WantRoom()
		}
		return true
	}
	slices.Values(e.backlog)(want)
	e.copies.senders.All(want)
}

// charge notes that a message to p takes room there.
func (p *Peer) charge(t frame.Traffic, size int) { p.owed[t] += size + match.Overhead }

// creditLocked notes that a message from p, of which that body came with the head, no longer takes room here.
func (e *Engine) creditLocked(p *Peer, h *frame.Head, body []byte) {
	if h.Kind == frame.Eager || len(body) > 0 {
		if p.free[h.Traffic] += len(body) + match.Overhead; p.free[h.Traffic] >= e.Config.Sizes.creditStep() {
			e.returnCreditLocked(p, h.Traffic)
		}
	}
}

func (e *Engine) returnCreditLocked(p *Peer, t frame.Traffic) {
	h := frame.Of(frame.Credit)
	h.Traffic, h.Size, p.free[t] = t, int64(p.free[t]), 0
	e.PostLocked(p, &h, nil, link.Now)
}
