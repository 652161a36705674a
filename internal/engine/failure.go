package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/match"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// FailLocked ends a request that is posted or has a transfer.
func (r *Request) FailLocked(err error) {
	e := r.group.Engine
	if r.transfer != nil {
		e.SettleLocked()
	}
	if r.transfer != nil {
		e.failLocked(r.transfer, err)
	} else if r.state == posted {
		r.queue().waiting(r).Remove(&r.entry)
		r.CompleteLocked(err)
	}
}

// failLocked ends a transfer in any state. Its chunks must be settled.
func (e *Engine) failLocked(t *transfer, err error) {
	switch p, h := t.peer, &t.head; t.state {
	case allocating, matched, pulling:
		e.declineLocked(t)
	case receiving:
		if t.streamed && e.supervisor.RefusingLocked(t.request.group, p, h) {
			e.replyLocked(p, frame.Refused, h, false)
		}
	case queued:
		if t.carries {
			p.owed[h.Traffic] -= len(t.data) + match.Overhead
		}
		if h.Kind == frame.RTS {
			e.slots.Release(p.Neighbor, int(h.Slot), h.ID)
		}
	default:
		if !e.withdrawLocked(t) {
			err = nil // the receiver has it all
		}
	}
	e.endLocked(t, err)
}

// failTransfersLocked fails each transfer with p for which reason gives an error. Its request may be nil.
func (e *Engine) failTransfersLocked(p *Peer, reason func(*Request, *transfer) error) {
	consider := func(t *transfer) bool {
		if err := reason(t.request, t); err != nil {
			e.failLocked(t, err)
		}
		return true
	}
	p.queue.All(consider)
	for _, transfers := range [...]map[uint64]*transfer{p.sends, p.receives} {
		for _, t := range transfers {
			consider(t)
		}
	}
}

// failLocked fails each of g's requests that is posted, or is a transfer with one of peers, for which reason gives an error.
func (g *Group) failLocked(peers []*Peer, reason func(*Request) error) {
	e := g.Engine
	g.Troubled.Store(true)
	e.SettleLocked()
	for i := range g.queues {
		for _, waiting := range [...]*match.Posted[Request]{&g.queues[i].posted, &g.queues[i].probes} {
			for r := range waiting.All {
				if err := reason(r); err != nil {
					r.FailLocked(err)
				}
			}
		}
	}
	for _, p := range peers {
		e.failTransfersLocked(p, func(r *Request, _ *transfer) error {
			if r == nil || r.group != g {
				return nil
			}
			return reason(r)
		})
	}
	e.BroadcastLocked()
}

// ShutDownLocked makes every present and future call on g fail with err.
func (g *Group) ShutDownLocked(err error) {
	e := g.Engine
	if t := &e.groups; g.Closed.Load() {
		delete(t.open, g.id)
		t.closed[t.closes%len(t.closed)] = g
		t.closes++
	}
	g.Err = err
	g.failLocked(g.Members, func(*Request) error { return err })
	refuse := func(m *match.Message) bool {
		p := g.Members[m.Head.Source]
		p.take(&g.queues[m.Head.Traffic], m)
		e.refuseLocked(g, p, &m.Head, m.Body)
		m.Free()
		return true
	}
	for i := range g.queues {
		g.queues[i].unexpected.All(refuse)
		g.queues[i].unexpected = match.Unexpected{}
	}
	for _, p := range g.Members {
		for _, m := range p.unmatched { // any left are set aside
			if m.Head.Group == g.id {
				refuse(m)
			}
		}
	}
}

// MemberGoneLocked fails the requests that need a member, once the Roster knows that it has gone.
func (g *Group) MemberGoneLocked(rank int) {
	p := g.Members[rank]
	g.failLocked(g.Members[rank:rank+1], func(r *Request) error {
		switch {
		case r.state == posted && r.Peer() == AnySource: // below, once lost messages have had their say
		case r.state == posted:
			return r.hopelessLocked()
		case r.role != receiveRole:
			return g.Roster.GoneLocked(rank)
		case p.Fate != link.Present: // if it has only closed the group, its send may have been detached
			return r.transfer.lostErrorLocked()
		}
		return nil
	})
	g.failWildcardsLocked()
}

// DropLocked gives a peer that has gone its fate, and ends what belongs to no call.
// It reports whether one of the program's messages may not have reached it.
func (e *Engine) DropLocked(p *Peer, fate link.Fate) (lost bool) {
	e.SettleLocked()
	lost = p.hasDetached() || fate != link.Left && (p.undelivered(frame.User) || p.Link == nil && p.Neighbor.Out.MarkUnread())
	if p.Fate = fate; p.Link != nil {
		p.Link.Close(fate)
	} else {
		e.slots.ReleaseAll(p.Neighbor)
		e.Host.Pipe.Reclaim(p.Neighbor)
	}
	for _, m := range p.unmatched {
		e.dropUnmatchedLocked(p, m, e.claimLocked(p, &m.Head, nil))
	}
	e.AbandonLocked(p, true)
	return lost
}

// AbandonLocked drops the detached sends to p, and with frames also those that are posted and have yet to go.
func (e *Engine) AbandonLocked(p *Peer, frames bool) {
	e.SettleLocked()
	e.failTransfersLocked(p, func(r *Request, t *transfer) error {
		if r == nil && (frames || t.detached) {
			return fault.ErrPeerGone
		}
		return nil
	})
}

// UnpostLocked drops the queued frames of some kinds.
func (e *Engine) UnpostLocked(kinds ...frame.Kind) {
	for _, p := range e.backlog {
		for t := range p.queue.All {
			if slices.Contains(kinds, t.head.Kind) {
				e.failLocked(t, nil)
			}
		}
	}
}

// dropUnmatchedLocked is for an RTS whose data will not come. If the message is lost it keeps its
// place, so that the receive which matches it fails, and does not get the next one instead.
func (e *Engine) dropUnmatchedLocked(p *Peer, m *match.Message, lost bool) {
	e.creditLocked(p, &m.Head, m.Body)
	if lost && m.Queued() {
		delete(p.unmatched, m.Head.ID)
		m.Head.Kind, m.Body = frame.Lost, m.Body[:0]
		return
	}
	p.take(e.queueOf(m), m)
	m.Free()
}

func (e *Engine) queueOf(m *match.Message) *queue {
	return &e.FindLocked(m.Head.Group).queues[m.Head.Traffic]
}

// StarveLocked fails the calls that need a link to p, and with wildcards those from AnySource too. Later ones may fare better.
func (e *Engine) StarveLocked(p *Peer, groups []*Group, wildcards bool, err error) {
	for _, g := range groups {
		g.failLocked([]*Peer{p}, func(r *Request) error {
			if source := r.Peer(); source == AnySource && !wildcards || source != AnySource && g.Members[source] != p {
				return nil
			}
			if r.role == sendRole && r.urgency != progress.Never && r.traffic == frame.User {
				p.failedSends = append(p.failedSends, Handle{group: g, request: r, generation: r.generation})
			}
			return err
		})
	}
}

// hopelessLocked says why a receive or a probe must fail instead of waiting, if it must. If the sender
// has left a message of another tag behind, that is the likely mistake, so it says so.
func (r *Request) hopelessLocked() error {
	g, want := r.group, r.entry.Key
	if g.Err != nil {
		return g.Err
	}
	if want.Source == AnySource && len(g.deaths) > 0 {
		return g.takeDeathLocked()
	}
	err := g.Roster.GoneLocked(r.Peer())
	r.deserted = want.Source == AnySource && g.Roster.DesertedLocked()
	if err == nil || r.role != receiveRole || r.traffic != frame.User {
		return err
	}
	if m := r.queue().unexpected.Find(match.Key{Source: want.Source, Tag: AnyTag}); m != nil && g.Roster.DeathLocked() == nil {
		return fault.Amplified(err, "; this receive is for tag %d, and %s lies unreceived", want.Tag, g.describe(m))
	}
	return err
}

func (g *Group) describe(m *match.Message) string {
	h := &m.Head
	count, _ := h.Extent(nil)
	return fmt.Sprintf("%d × %s from %s with tag %d on %s", count, datatype.Name(h.Type|frame.NotNil), g.Engine.NameOf(g.Members[h.Source]), h.Tag, g.name)
}

// lostErrorLocked is the error of a receive whose sender has given up.
func (t *transfer) lostErrorLocked() error {
	g, source := t.request.group, int(t.head.Source)
	if g.Err != nil {
		return g.Err
	}
	if t.request.Peer() == AnySource {
		g.reportedLocked(source)
	}
	closed := fault.New(fault.ErrPeerGone, "%s has closed %s", g.Roster.NameOf(source), g.name).Blaming(t.peer.Culprit())
	err := cmp.Or[error](g.Roster.GoneLocked(source), closed)
	if t.head.Traffic == frame.User {
		return fault.Amplified(err, ", and its message with tag %d is lost, since the send had not finished", t.head.Tag)
	}
	return err
}
