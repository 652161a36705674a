package engine

import (
	"context"
	"fmt"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
)

// Other packages build on the engine in four ways: they supervise it, handle frames of their own,
// move raw data, and offer requests of their own. All the methods here run under the lock.

// A Supervisor decides what becomes of peers. Package member is the only one.
type Supervisor interface {
	link.Observer
	// AttendLocked is for news in the segment, or Engine.Attention. It reports whether anything changed.
	AttendLocked() bool
	// HandleLocked gets the frames that neither the engine nor a group's Handler takes.
	HandleLocked(p *Peer, h *frame.Head, body []byte) error
	// RefusingLocked is for a frame that g, which may be nil, cannot take. It reports whether to tell the sender.
	RefusingLocked(g *Group, p *Peer, h *frame.Head) bool
	// OverwrittenLocked is for a lane that holds nonsense.
	OverwrittenLocked(error)
}

// A Roster knows which members of a group have gone.
type Roster interface {
	// GoneLocked is why nothing more can come from a member, or from AnySource; or nil.
	GoneLocked(rank int) error
	// DeathLocked names a member that has died, if one has.
	DeathLocked() error
	// DesertedLocked reports whether every other member has gone, and none is only out of reach.
	DesertedLocked() bool
	// WatchLocked makes sure of hearing that a member has gone, and NeedsWatchLocked says whether that is needed.
	WatchLocked(rank int)
	NeedsWatchLocked(rank int) bool
	// ClosedLocked is for a member that has refused a message.
	ClosedLocked(rank int)
	// BreakLocked breaks the group on every member.
	BreakLocked(cause error)
	// NameOf is a member as errors call it. It needs no lock.
	NameOf(rank int) string
}

// A Handler takes a frame from the member h.Source. It must not wait, and keeps neither part.
type Handler func(h *frame.Head, body []byte) error

// HandleLocked has f take the group's frames of one kind, also once it is closed.
func (g *Group) HandleLocked(kind frame.Kind, f Handler) { put(&g.handlers, kind, f) }

// TellLocked posts a frame about the group to a member. A body too long for its lane is cut short.
func (g *Group) TellLocked(rank int, h *frame.Head, body []byte, pace link.Pace) {
	h.Group, h.Source = g.id, int32(g.rank)
	p := g.Members[rank]
	if p.Neighbor != nil {
		body = body[:min(len(body), g.Engine.laneLimit)]
	}
	g.Engine.PostLocked(p, h, body, pace)
}

// StreamLocked sends src, in chunks, to an ExpectLocked that a member on another host
// has been told to make. The request is done once that has it all.
func (g *Group) StreamLocked(rank int, id uint64, src []byte) *Request {
	t := g.rawLocked(rank, id, src)
	t.state = offered
	put(&t.peer.sends, id, t)
	g.Engine.streamLocked(t)
	return t.request
}

// ExpectLocked receives a member's StreamLocked, or else one Data frame that it has posted.
func (g *Group) ExpectLocked(rank int, id uint64, dst []byte, streamed bool) *Request {
	t := g.rawLocked(rank, id, dst)
	t.state, t.streamed = receiving, streamed
	put(&t.peer.receives, id, t)
	return t.request
}

// IDInUseLocked reports whether a transfer to or from p has that id.
func (p *Peer) IDInUseLocked(sent, received uint64) bool {
	return p.sends[sent] != nil || p.receives[received] != nil
}

func (g *Group) rawLocked(rank int, id uint64, data []byte) *transfer {
	t := g.Engine.newTransfer(g.newRequestLocked(opRole, rank, AnyTag), g.Members[rank], nil)
	t.head.Kind, t.head.Traffic, t.head.Source, t.head.ID, t.data, t.raw = frame.Data, frame.Unmatched, int32(rank), id, data, true
	return t
}

// FailRawLocked fails those requests, unless they have been forgotten. The world's
// Close reports a stream that is cut short so, if its result is never asked for.
func (g *Group) FailRawLocked(err error) {
	g.failLocked(g.Members, func(r *Request) error {
		if r.transfer == nil || !r.transfer.raw || r.orphan {
			return nil
		}
		if r.transfer.state != receiving {
			r.FileLocked(fmt.Errorf("a put had not finished, and was never waited for: %w", err))
		}
		return err
	})
}

// ForgetLocked leaves a raw request to make progress and to end by itself.
func (r *Request) ForgetLocked() {
	r.orphan = true
	r.StartLocked()
}

// An Op is a request that another package carries out, and ends with CompleteLocked.
type Op interface {
	// Name is the call that started it.
	Name() string
	// WaitLocked waits for r alone, in a call of that name. An error leaves it pending.
	WaitLocked(ctx context.Context, r *Request, name string) error
	// UrgeLocked is for a call that polls it, or waits for it among others. It may let go
	// of the lock, and reports whether another goroutine is to do the work.
	UrgeLocked(ctx context.Context, polling bool) (elsewhere bool, err error)
	// StalledLocked is for a wait among others that has lasted Timing.Stall.
	StalledLocked()
	// ReportLocked turns its result into what the program gets. It may let go of the lock.
	ReportLocked(err error) error
}

// StartOpLocked returns the request of x.Op.
func (g *Group) StartOpLocked(x *Extra) *Request {
	r := g.newRequestLocked(opRole, NoRank, AnyTag)
	r.extra = x
	return r
}

// DetachOpLocked is for an Op that needs to hear no more of r, so that it may start again.
func (r *Request) DetachOpLocked() { r.extra = nil }

func (r *Request) op() Op {
	if r.extra == nil {
		return nil
	}
	return r.extra.Op
}

// PostedLocked yields the receives of collectives that no message has matched, with their calls.
func (g *Group) PostedLocked(yield func(*Request, *frame.Signature) bool) {
	for r := range g.queues[frame.Collective].posted.All {
		if !yield(r, r.extra.Call) {
			return
		}
	}
}
