package engine

import (
	"math"
	"slices"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/match"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// SendLocked begins every send. It returns nil if the message has gone, and otherwise a request, which
// may be done. Pace is link.InBurst unless the caller will wait for that at once.
func (g *Group) SendLocked(m *Message, pace link.Pace) *Request {
	e := g.Engine
	if uint(m.Peer) >= uint(len(g.Members)) || uint(m.Tag) > math.MaxInt32 || g.Troubled.Load() || e.Host.HasNews() {
		if err := g.checkSendLocked(m); err != nil || m.Peer == NoRank {
			return g.EndedLocked(err)
		}
	}
	p, traffic, size := g.Members[m.Peer], m.Extra.traffic(), len(m.Data)
	if traffic == frame.User {
		g.sent[m.Peer]++
		p.Excused = false
	}
	eager := size <= p.eagerLimit && !m.Synchronous && uint64(m.Count) <= math.MaxUint32 &&
		(e.Config.Sizes.affords(p.owed[traffic], size) || g.findCreditLocked(p, traffic, size))
	if !eager || !p.queue.Empty() || size > e.laneLimit && p.Link == nil {
		return g.startSendLocked(p, m, eager, pace)
	}
	if p.Link != nil {
		var h frame.Head
		g.address(&h, m, traffic)
		if m.pack(); !p.Link.Write(&h, m.Data, pace) {
			return g.startSendLocked(p, m, eager, pace)
		}
		p.charge(traffic, size)
		return nil
	}

	// In a lane the frame is built where it lies.
	lane, length := &p.Neighbor.Out, frame.EnvelopeLen
	if traffic == frame.Collective {
		length = frame.MaxLen
	}
	cell, room := lane.Reserve(length, size)
	if cell == nil {
		return g.startSendLocked(p, m, eager, pace)
	}
	if p.charge(traffic, size); m.Extra != nil && m.Extra.Pack != nil {
		m.Extra.Pack(room)
	} else {
		lane.Copier.Copy(room[:cap(room)], m.Data)
	}
	// The receiver is polling the head's line, so touch it last and all at once.
	g.address(sys.At[frame.Head](cell.Data[:]), m, traffic)
	if lane.Commit(); traffic == frame.User {
		lane.Mark()
	}
	return nil
}

// checkSendLocked says why a message cannot go, if it cannot.
func (g *Group) checkSendLocked(m *Message) error {
	if err := g.check(m.Peer, m.Tag, false); err != nil {
		return err
	}
	if err := g.ReachLocked(m.Peer); err != nil || m.Peer == NoRank || m.Extra.traffic() != frame.User {
		return err
	}
	return g.gapLocked(g.Members[m.Peer])
}

// ReachLocked reads any news, and then says why nothing can pass to a member, if nothing can.
func (g *Group) ReachLocked(rank int) error {
	if e := g.Engine; g.Err == nil && e.Host.HasNews() {
		e.PollLocked()
		e.HandOverLocked()
	}
	if g.Err != nil || rank == NoRank {
		return g.Err
	}
	return g.Roster.GoneLocked(rank)
}

// gapLocked returns the error of a started send to p that has failed for want of a link.
// Until the program has seen that, a later message must not arrive in its place.
func (g *Group) gapLocked(p *Peer) error {
	p.failedSends = slices.DeleteFunc(p.failedSends, func(h Handle) bool { return h.request.generation != h.generation })
	for _, h := range p.failedSends {
		if h.group == g {
			return h.request.err
		}
	}
	return nil
}

// findCreditLocked looks for credit that has yet to be read. If it finds trouble instead, startSendLocked sees to that.
func (g *Group) findCreditLocked(p *Peer, traffic frame.Traffic, size int) bool {
	e := g.Engine
	e.PollLocked()
	e.HandOverLocked()
	return e.Config.Sizes.affords(p.owed[traffic], size) && g.Err == nil && p.Fate == link.Present
}

// address makes h the head of an eager message.
func (g *Group) address(h *frame.Head, m *Message, traffic frame.Traffic) {
	h.Group, h.Tag, h.Source, h.Count = g.id, int32(m.Tag), int32(g.rank), uint32(m.Count)
	h.Local, h.Kind, h.Traffic = g.Engine.local, frame.Eager, traffic
	if traffic == frame.Collective {
		h.Call = *m.Extra.Call
	} else if h.Type = m.Type.ID; m.Nil {
		h.Type &^= frame.NotNil
	}
}

func (m *Message) pack() {
	if m.Extra != nil && m.Extra.Pack != nil {
		m.Extra.Pack(m.Data)
	}
}

// startSendLocked is for a message that is not eager, or goes through the pipe, or must wait for room.
func (g *Group) startSendLocked(p *Peer, m *Message, eager bool, pace link.Pace) *Request {
	e := g.Engine
	if g.Troubled.Load() {
		if err := g.ReachLocked(m.Peer); err != nil {
			return g.EndedLocked(err)
		}
	}
	m.pack()
	r := g.newRequestLocked(sendRole, m.Peer, m.Tag)
	r.count, r.extra, r.traffic = m.Count, m.Extra, m.Extra.traffic()
	t := e.newTransfer(r, p, nil)
	t.data, t.synchronous, t.number = m.Data, m.Synchronous, g.sent[m.Peer]
	g.address(&t.head, m, r.traffic)
	size := len(m.Data)
	if !eager {
		e.offerLocked(t, pace == link.Now)
	}
	if t.carries = eager || t.head.Slot != 0 && 0 < size && size <= p.eagerLimit && e.Config.Sizes.affords(p.owed[r.traffic], size); t.carries {
		p.charge(r.traffic, size)
	}
	if p.queue.Empty() && e.writeLocked(p, &t.head, t.body(), link.Now) {
		e.writtenLocked(t)
	} else {
		e.enqueueLocked(t)
	}
	return r
}

// offerLocked makes t's frame an RTS. Attended says that its call is about to wait.
func (e *Engine) offerLocked(t *transfer, attended bool) {
	p, h := t.peer, &t.head
	h.Kind, h.ID, h.Elements, h.Size = frame.RTS, e.NewIDLocked(), int64(t.request.count), int64(len(t.data))
	if p.Neighbor != nil { // one that gets no slot goes in chunks
		h.Slot, h.Address = uint32(e.slots.Open(p.Neighbor, h.ID, attended)), sys.Address(t.data)
	}
	put(&p.sends, h.ID, t)
}

// uncarryLocked has a queued message go without its data, when it can get no room for that.
func (e *Engine) uncarryLocked(t *transfer) {
	t.carries = false
	if t.peer.owed[t.head.Traffic] -= len(t.data) + match.Overhead; t.head.Kind == frame.Eager {
		e.offerLocked(t, false)
	}
}
