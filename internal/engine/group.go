package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A Group is the ranks of a communicator, and its messages.
type Group struct {
	// These never change.
	engine  *Engine
	id      uint64 // the same on all members, and unique among all jobs
	name    string
	members []*peer
	rank    int
	mixed   bool // it has members of another job
	ranks   func() map[link.Identity]int

	queues  [traffics]queue
	history history
	absence absence
	watches watches
	agenda  Agenda
	exposed exposure
	// lastOffers has, by member, the offer without a slot that no other user message has followed.
	lastOffers map[int]*request

	err       error       // once set, every call fails with it
	closed    atomic.Bool // read without the lock only as a collective ends
	troubled  atomic.Bool // see Carefree
	released  bool
	cause     []byte // the notice that broke it, if one did
	causeTold bool   // to every member that can be reached without dialling
	onRelease func()
	// brokenAfterClose means that another member has found a failure, and answers for it.
	brokenAfterClose bool

	// ctx ends with err. It is nil until an errand needs it.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// groupTable finds groups by the id in a frame.
type groupTable struct {
	open map[uint64]*Group
	last *Group // found most recently; spares most map look-ups
	// closed holds the last few to close, which can still answer their members.
	closed [32]*Group
	closes int
}

// find returns the group with an id, or nil if it was closed long ago.
func (t *groupTable) find(id uint64) *Group {
	if t.last == nil || t.last.id != id {
		t.last = t.search(id)
	}
	return t.last
}

func (t *groupTable) search(id uint64) *Group {
	if g := t.open[id]; g != nil {
		return g
	}
	for _, g := range t.closed {
		if g != nil && g.id == id {
			return g
		}
	}
	return nil
}

func (t *groupTable) all() []*Group { return slices.Collect(maps.Values(t.open)) }

func (t *groupTable) close(g *Group) {
	delete(t.open, g.id)
	t.closed[t.closes%len(t.closed)] = g
	t.closes++
}

func (e *Engine) addGroupLocked(id uint64, name string, members []*peer) *Group {
	g := &Group{engine: e, id: id, name: name, members: members, rank: slices.Index(members, e.self)}
	g.agenda.group = g
	g.troubled.Store(e.config.Recorder != nil)
	g.history.calls = make([]Signature, firstHistoryLength)
	g.ranks = sync.OnceValue(func() map[link.Identity]int {
		ranks := make(map[link.Identity]int, len(members))
		for rank, p := range members {
			ranks[p.identity] = rank
		}
		return ranks
	})
	for rank, p := range members {
		g.mixed = g.mixed || p.identity.Job != e.config.Job
		if p.fate != present {
			g.noteGoneLocked(rank)
		}
	}
	e.users.add()
	e.retainLocked(g)
	put(&e.groups.open, id, g)
	return g
}

// These never change, so the lock may be held or not.

func (g *Group) Rank() int           { return g.rank }
func (g *Group) Size() int           { return len(g.members) }
func (g *Group) ID() uint64          { return g.id }
func (g *Group) Name() string        { return g.name }
func (g *Group) JobID() uint64       { return g.engine.config.Job }
func (g *Group) Host() *hostmem.Host { return g.engine.host }

// A HostID is equal for ranks that share a segment.
type HostID struct {
	Job  uint64
	Host int // the lowest rank there, in that job's world
}

// HostOf says which host a member is on.
func (g *Group) HostOf(rank int) HostID {
	p := g.members[rank]
	return HostID{p.identity.Job, p.host}
}

// Neighbor returns a member's part of the segment, or nil if it is on another host.
func (g *Group) Neighbor(rank int) *hostmem.Neighbor { return g.members[rank].neighbor }

// SameMembers reports whether two groups have the same ranks in the same order.
func (g *Group) SameMembers(other *Group) bool { return slices.Equal(g.members, other.members) }

// sentBy reports whether p really is the member that a frame says it is from.
func (g *Group) sentBy(h *head, p *peer) bool {
	return uint(h.source) < uint(len(g.members)) && g.members[h.source] == p
}

// find returns the rank of the member with an identity, or NoRank.
func (g *Group) find(identity link.Identity) int {
	if uint(identity.Rank) < uint(len(g.members)) && g.members[identity.Rank].identity == identity {
		return identity.Rank
	}
	if g == g.engine.world {
		return NoRank
	}
	if rank, ok := g.ranks()[identity]; ok {
		return rank
	}
	return NoRank
}

// rankOf returns p's rank, or NoRank. A rank of another job is a different peer in each meeting.
func (g *Group) rankOf(p *peer) int {
	if rank := g.find(p.identity); rank != NoRank && g.members[rank] == p {
		return rank
	}
	return NoRank
}

// after is the member that many places on from this rank, going round past the last.
func (g *Group) after(places int) int { return (g.rank + places) % len(g.members) }

// nameOf gives a member's rank in the group and, if that differs, in its job.
func (g *Group) nameOf(rank int) string {
	e, p := g.engine, g.members[rank]
	switch world := e.worldRank(p); {
	case world == rank:
		return e.nameOf(p)
	case world >= 0:
		return fmt.Sprintf("rank %d (rank %d of world)", rank, world)
	default:
		return fmt.Sprintf("rank %d (%s)", rank, e.nameOf(p))
	}
}

// tellLocked sends a member a frame about the group.
func (g *Group) tellLocked(rank int, kind frameKind, h head, body []byte) {
	h.kind, h.group, h.source = kind, g.id, int32(g.rank)
	p := g.members[rank]
	if p.neighbor != nil {
		body = body[:min(len(body), p.neighbor.Out.Shape.MaxBody())]
	}
	g.engine.notifyLocked(p, &h, body)
}

// shutDownLocked makes every present and future call on g fail with err.
func (g *Group) shutDownLocked(err error) {
	e := g.engine
	g.err = err
	g.troubled.Store(true)
	if g.exposed.open {
		g.endExposureLocked()
	}
	if g.cancel != nil {
		g.cancel(err)
	}
	g.agenda.summonLocked() // an errand that has begun holds the group's memory
	e.failWhereLocked([]*Group{g}, g.members, func(r *request) error {
		if r.group != g {
			return nil
		}
		return err
	})
	refuse := func(m *message) bool {
		e.refuseLocked(g, m.from, &m.head, len(m.body))
		m.discard()
		return true
	}
	for t := range g.queues {
		g.queues[t].arrivals.list.all(refuse)
		g.queues[t].arrivals.index = nil
	}
	for _, p := range g.members {
		for _, m := range p.offers { // any left are set aside
			if m.head.group == g.id {
				refuse(m)
			}
		}
	}
}

// Derive makes a group of the given ranks of g, this one among them. No member
// may use it until all have made it: frames for a group that is not there are refused.
func (g *Group) Derive(id uint64, name string, ranks []int) (*Group, error) {
	members := make([]*peer, len(ranks))
	for i, rank := range ranks {
		members[i] = g.members[rank]
	}
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := g.checkDeriveLocked(); err != nil {
		return nil, err
	}
	return e.addGroupLocked(id, name, members), nil
}

func (g *Group) checkDeriveLocked() error {
	e := g.engine
	if g.err == nil && len(e.groups.open) >= MaxGroups {
		return fault.New(fault.ErrInvalid, "%s has %d communicators open, which is the limit: close some", e.nameOf(e.self), MaxGroups)
	}
	return g.err
}

// OnRelease has f called, under the engine's lock, once g is closed and no
// collective is running on it. The caller must be in a collective on another group.
func (g *Group) OnRelease(f func()) {
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	if g.released {
		f()
	} else {
		g.onRelease = f
	}
}

// releaseIfIdleLocked ends g's use of shared memory, if it is closed and no collective is running.
func (g *Group) releaseIfIdleLocked() {
	if g.released || !g.closed.Load() || g.history.running() != nil {
		return
	}
	if c := g.history.last; c != nil && c.Unread != nil {
		c.Unread(g.compareLocked)
	}
	if g.onRelease != nil {
		g.onRelease()
	}
	g.released, g.onRelease, g.history.last = true, nil, nil
	g.engine.users.done()
}
