package engine

import (
	"cmp"
	"context"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// These are the blocking calls. Name is the call as the user knows it.

// Send sends m, and waits until its memory may be used again.
func (g *Group) Send(ctx context.Context, name string, m *Message) (err error) {
	e := g.Engine
	start := e.Clock()
	e.Lock()
	if r := g.SendLocked(m, link.Now); r != nil {
		e.concludeLocked(ctx, name, r)
		_, err = r.FinishLocked()
	}
	if e.Unlock(); start != 0 {
		g.Record(start, name, m.Peer, m.Tag, len(m.Data), Status{})
	}
	return err
}

// Recv receives into m.Data, or else sets that to what m.Extra allocates.
func (g *Group) Recv(ctx context.Context, name string, m *Message) (Status, error) {
	return g.find(ctx, name, receiveRole, m)
}

// Probe waits for a message that a receive would match.
func (g *Group) Probe(ctx context.Context, from, tag int) (Status, error) {
	return g.find(ctx, "Probe", probeRole, &Message{Peer: from, Tag: tag})
}

func (g *Group) find(ctx context.Context, name string, role role, m *Message) (Status, error) {
	e := g.Engine
	start := e.Clock()
	e.Lock()
	r := g.beginLocked(role, m)
	if e.concludeLocked(ctx, name, r); m.Extra != nil {
		m.Data = r.data
	}
	status, err := r.FinishLocked()
	if e.Unlock(); start != 0 && role == probeRole {
		g.Record(start, name, m.Peer, m.Tag, 0, Status{})
	} else if start != 0 {
		g.Record(start, name, m.Peer, m.Tag, status.size(), status)
	}
	return status, err
}

// Sendrecv does a Send and a Recv at once.
func (g *Group) Sendrecv(ctx context.Context, in, out *Message) (Status, error) {
	const name = "Sendrecv"
	if uint(in.Peer) >= uint(len(g.Members)) {
		if err := cmp.Or(g.check(out.Peer, out.Tag, false), g.check(in.Peer, in.Tag, true)); err != nil {
			return Status{}, err
		}
	}
	if sys.Overlap(in.Data, out.Data) && in.Peer != NoRank && out.Peer != NoRank {
		return Status{}, fault.New(fault.ErrInvalid, "dst and src overlap")
	}
	e := g.Engine
	start := e.Clock()
	e.Lock()
	var status Status
	var err error
	send := g.SendLocked(out, link.Now)
	if send == nil || send.err == nil {
		receive := g.ReceiveLocked(in)
		e.concludeLocked(ctx, name, receive)
		status, err = receive.FinishLocked()
	}
	if send != nil {
		e.concludeLocked(ctx, name, send)
		_, sendErr := send.FinishLocked()
		err = cmp.Or(err, sendErr)
	}
	if e.Unlock(); start != 0 {
		g.Record(start, name, out.Peer, out.Tag, len(out.Data), Status{out.Peer, out.Tag, 0, status.detail})
	}
	return status, err
}

// TryProbe is Probe without the wait.
func (g *Group) TryProbe(from, tag int) (Status, bool, error) {
	e := g.Engine
	e.Lock()
	e.GlanceLocked()
	r := g.beginLocked(probeRole, &Message{Peer: from, Tag: tag})
	absent := r.state == posted || r.isDesertedLocked()
	r.FailLocked(errCancelled)
	status, err := r.FinishLocked()
	if absent {
		g.Roster.WatchLocked(from) // the program may ask for ever, so do what a long wait would
		status, err = Status{}, nil
	}
	if e.Unlock(); absent && e.Config.Crowded {
		e.Yield()
	}
	return status, !absent && err == nil, err
}

// concludeLocked waits for r, or cancels it when ctx ends.
func (e *Engine) concludeLocked(ctx context.Context, name string, r *Request) {
	if r.state != done {
		if err := r.WaitLocked(ctx, name); err != nil {
			e.giveUpLocked(name, r, err)
		}
	}
}

// WaitLocked waits until r, which is no Op, is done or ctx ends.
func (r *Request) WaitLocked(ctx context.Context, name string) error {
	g, peer := r.group, r.Peer()
	if e := g.Engine; e.DrainLocked(false) && r.state == done { // describing the wait would take as long again
		e.HandOverLocked()
		return nil
	}
	var place progress.Place
	place.Group, place.Name, place.Peer, place.Tag, place.Link = g, name, peer, int(r.entry.Key.Tag), g.LinkTo(peer)
	return g.Engine.WaitLocked(ctx, &place, &progress.Cond{
		Holds: func() bool {
			place.Peer = r.Peer() // of a wildcard, the time counts towards the rank that answered
			return r.state == done
		},
		Follow: func(s *progress.Set) bool {
			s.Add(&r.event, 0)
			return g.Roster.NeedsWatchLocked(peer)
		},
		Stalled: func() { g.Roster.WatchLocked(peer) },
	})
}
