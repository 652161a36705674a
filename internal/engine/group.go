package engine

import (
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/list"
	"github.com/shmcomm/shmcomm/internal/match"
)

// Wildcards, and the peer that is not there.
const (
	AnySource = match.AnySource
	AnyTag    = match.AnyTag
	NoRank    = math.MinInt32 + 2
)

// A Group is the ranks of a communicator, and its messages.
type Group struct {
	// These never change.
	Engine  *Engine
	Roster  Roster
	Members []*Peer
	id      uint64 // the same on all members, and unique among all jobs
	name    string
	rank    int

	// Err is set by ShutDownLocked. Every call then fails with it.
	Err error
	// Closed says that this rank's program closed the group. It is set before Err.
	Closed atomic.Bool
	// Troubled is set for good once a call may fail for more than its arguments.
	Troubled atomic.Bool

	queues   [frame.Traffics]queue
	sent     []uint32 // counts the program's messages to each member
	deaths   []int    // members whose deaths no wildcard has reported
	handlers map[frame.Kind]Handler
}

// A queue is one kind of traffic's unmatched messages and receives.
type queue struct {
	unexpected     match.Unexpected
	posted, probes match.Posted[Request]
	begun          uint64 // receives and probes, so far
	// tentative holds the AnySource receives that have matched an RTS, and have none of its data yet.
	tentative list.List[transfer]
}

// groupTable finds groups by the id in a frame.
type groupTable struct {
	open map[uint64]*Group
	last *Group // found most recently; spares most map look-ups
	// closed holds the last few to close, which can still answer their members.
	closed [32]*Group
	closes int
}

// AddGroupLocked makes a group, which includes this rank. Frames that come for it before then are refused.
func (e *Engine) AddGroupLocked(id uint64, name string, members []*Peer, roster Roster) *Group {
	g := &Group{Engine: e, Roster: roster, Members: members, id: id, name: name, rank: slices.Index(members, e.Self), sent: make([]uint32, len(members))}
	put(&e.groups.open, id, g)
	return g
}

// FindLocked returns the group with an id, or nil if it was closed long ago.
func (e *Engine) FindLocked(id uint64) *Group {
	if t := &e.groups; t.last == nil || t.last.id != id {
		t.search(id)
	}
	return e.groups.last
}

func (t *groupTable) search(id uint64) {
	if t.last = t.open[id]; t.last == nil {
		if i := slices.IndexFunc(t.closed[:], func(g *Group) bool { return g != nil && g.id == id }); i >= 0 {
			t.last = t.closed[i]
		}
	}
}

// GroupsLocked lists those that are open.
func (e *Engine) GroupsLocked() []*Group { return slices.Collect(maps.Values(e.groups.open)) }

// GroupCountLocked is how many those are.
func (e *Engine) GroupCountLocked() int { return len(e.groups.open) }

func (g *Group) Rank() int    { return g.rank }
func (g *Group) Size() int    { return len(g.Members) }
func (g *Group) ID() uint64   { return g.id }
func (g *Group) Name() string { return g.name }

// LinkTo returns the link to a member. It is nil for a neighbor, and for a wildcard.
func (g *Group) LinkTo(rank int) *link.Link {
	if uint(rank) >= uint(len(g.Members)) {
		return nil
	}
	return g.Members[rank].Link
}

// SentBy reports whether p really is the member that a frame says it is from.
func (g *Group) SentBy(h *frame.Head, p *Peer) bool {
	return uint(h.Source) < uint(len(g.Members)) && g.Members[h.Source] == p
}

// BadRank is the error for a rank that is not a member.
func (g *Group) BadRank(role string, rank int) error {
	return fault.New(fault.ErrInvalid, "%s %v is not a rank of %s, which has 0 to %d", role, spell(rank), g.name, len(g.Members)-1)
}

// check checks the arguments of a send, or with wild of a receive.
func (g *Group) check(peer, tag int, wild bool) error {
	switch {
	case uint(peer) < uint(len(g.Members)) || peer == NoRank || wild && peer == AnySource:
	case wild:
		return g.BadRank("source", peer)
	default:
		return g.BadRank("destination", peer)
	}
	if uint(tag) > math.MaxInt32 && !(wild && tag == AnyTag) {
		return fault.New(fault.ErrInvalid, "tag %v is not from 0 to %d", spell(tag), math.MaxInt32)
	}
	return nil
}

func spell(n int) any {
	switch n {
	case AnySource:
		return "AnySource"
	case AnyTag:
		return "AnyTag"
	case NoRank:
		return "NoRank"
	}
	return n
}
