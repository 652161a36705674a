package collective

import (
	"context"
	"time"

	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/list"
	"github.com/shmcomm/shmcomm/internal/member"
)

// A Group is the ranks of a communicator, with the collectives that it has run and those that are pending.
type Group struct {
	*member.Group
	engine *engine.Engine

	// These are under the engine's lock.
	history history
	queue   queue
	spare   list.List[pending]
	// contexts has the communicator's, and then that of each channel that has been used.
	contexts  [1 + board.Channels]*Context
	stepping  bool // a pending collective is running
	watchers  int  // waiting calls that read a pending collective's flag without the lock
	released  bool
	onRelease func()
	// ctx ends with the group. It is nil until a pending collective needs it.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// adoptLocked is called with every new group.
func adoptLocked(members *member.Group) member.Calls {
	g := &Group{Group: members, engine: members.Engine}
	g.queue.group, g.history.calls = g, make([]frame.Signature, firstHistoryLength)
	g.engine.RetainLocked() // until it is released
	g.HandleLocked(frame.Ask, g.onAskLocked)
	g.HandleLocked(frame.History, g.onAnswerLocked)
	g.HandleLocked(frame.Answer, g.onAnswerLocked)
	g.OnShutDownLocked(g.onShutDownLocked)
	return g
}

// GroupOf returns nil for nil.
func GroupOf(g *member.Group) *Group {
	if g == nil {
		return nil
	}
	return g.Calls().(*Group)
}

func (g *Group) onShutDownLocked() {
	if g.cancel != nil {
		g.cancel(g.Err)
	}
	g.releaseIfIdleLocked()
}

// channelLocked returns the context of a channel.
func (g *Group) channelLocked(number int) (*Context, error) {
	if x := g.contexts[1+number]; x != nil {
		return x, nil
	}
	main := g.contexts[0]
	x := newContext(main.comm, 1+number)
	if main.board != nil {
		b, err := main.board.Channel(number, (*boardWaiter)(x))
		if err != nil {
			return nil, err
		}
		x.setBoard(b)
	}
	g.contexts[1+number] = x
	return x, nil
}

// runningLocked yields the collectives in flight.
func (g *Group) runningLocked(yield func(*Context) bool) {
	for _, x := range g.contexts {
		if x != nil && x.isRunning() && !yield(x) {
			return
		}
	}
}

// Messages is the engine's part of g. It is nil if g is.
func (g *Group) Messages() *engine.Group {
	if g == nil {
		return nil
	}
	return g.Group.Group
}

// Parties is member.Parties. G may be nil.
func (g *Group) Parties(err error, peer int) (rank, atFault int) {
	return member.Parties(g.Messages(), err, peer)
}

// These never change.

func (g *Group) JobID() uint64                 { return g.engine.Config.Job }
func (g *Group) Host() *hostmem.Host           { return g.engine.Host }
func (g *Group) Iface() string                 { return g.engine.Config.Iface }
func (g *Group) Network() job.Network          { return g.engine.Config.Network }
func (g *Group) LinkTimeout() time.Duration    { return g.engine.Config.LinkTimeout }
func (g *Group) SameMembers(other *Group) bool { return g.Group.SameMembers(other.Group) }

// A HostID is equal for ranks that share a segment.
type HostID struct {
	Job  uint64
	Host int // the lowest rank there, in that job's world
}

// HostOf says which host a member is on.
func (g *Group) HostOf(rank int) HostID {
	p := g.Members[rank]
	return HostID{p.Identity.Job, p.Host}
}

// OnRelease has f called, under the engine's lock, once g is closed and no
// collective is running on it. The caller must be in a collective on another group.
func (g *Group) OnRelease(f func()) {
	g.engine.Lock()
	defer g.engine.Unlock()
	if g.released {
		f()
	} else {
		g.onRelease = f
	}
}

// releaseIfIdleLocked ends g's use of shared memory, if it is closed and no collective is running.
func (g *Group) releaseIfIdleLocked() {
	if !g.Closed.Load() || g.released || g.stepping || g.watchers > 0 {
		return
	}
	for range g.runningLocked {
		return
	}
	g.released = true
	for _, x := range g.contexts {
		if x != nil && x.board != nil {
			x.compareUnreadLocked()
		}
		if x != nil && x.idle != nil {
			x.idle.coroutine.close()
		}
	}
	if g.onRelease != nil {
		g.onRelease()
	}
	g.onRelease, g.contexts, g.spare = nil, [len(g.contexts)]*Context{}, list.List[pending]{}
	g.engine.ReleaseLocked()
}
