package engine

import (
	"fmt"
	"maps"
	"slices"
)

// A Group is a communicator. It has no exported field, since comm.Comm is
// defined as it.
type Group struct {
	engine   *Engine
	id       uint64 // the same on all members, and unique among all jobs
	name     string
	members  []*peer
	rank     int
	topology Topology
	board    *Board // nil if no other member shares the segment

	receives uint64 // started so far
	queues   [traffics]struct {
		posted  postings
		arrived arrivals
	}

	err        error // once set, every call fails with it
	closed     bool
	heardBreak *breakNotice

	absent      int          // members that have left, died or closed the group
	closedBy    map[int]bool // the last of those
	watched     map[int]bool // members asked to say when they close it
	subscribers map[int]bool // members that asked the same of this rank

	collective
}

func (e *Engine) addGroup(id uint64, name string, members []*peer) *Group {
	g := &Group{engine: e, id: id, name: name, members: members, rank: slices.Index(members, e.self), topology: topologyOf(members)}
	g.call = &g.history[0]
	for _, p := range members {
		if p.fate != present {
			g.absent++
		}
	}
	e.groups[id] = g
	return g
}

// These five never change, and take no lock.

func (g *Group) Rank() int           { return g.rank }
func (g *Group) Size() int           { return len(g.members) }
func (g *Group) Name() string        { return g.name }
func (g *Group) Topology() *Topology { return &g.topology }
func (g *Group) Board() *Board       { return g.board }

func (e *Engine) allGroups() []*Group { return slices.Collect(maps.Values(e.groups)) }

func (e *Engine) group(id uint64) *Group {
	if e.lastGroup == nil || e.lastGroup.id != id {
		e.lastGroup = e.groups[id]
	}
	return e.lastGroup
}

// sentBy reports whether p really is the member that a frame says it is from.
func (g *Group) sentBy(h *head, p *peer) bool {
	return uint(h.source) < uint(len(g.members)) && g.members[h.source] == p
}

func (g *Group) rankOf(p *peer) int {
	if rank := slices.Index(g.members, p); rank >= 0 {
		return rank
	}
	return NoRank
}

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

// tell sends a member a frame about the group.
func (g *Group) tell(rank int, kind frameKind, h head, body []byte) {
	h.kind, h.group, h.source = kind, g.id, int32(g.rank)
	g.engine.notify(g.members[rank], &h, body)
}

// shutDown makes every present and future call on g fail with err.
func (g *Group) shutDown(err error) {
	e := g.engine
	g.err = err
	e.failWhere([]*Group{g}, g.members, func(r *request) error {
		if r.group != g {
			return nil
		}
		return err
	})
	for t := range g.queues {
		arrived := &g.queues[t].arrived
		for m := range arrived.list.all {
			arrived.remove(m)
			e.refuse(g, m.from, &m.head, len(m.body))
			m.recycle()
		}
	}
}

// NewGroupBoard sets aside room for the board of a group made from members of
// g, and returns its offset. It must be called during a collective on g.
func (g *Group) NewGroupBoard() int64 {
	return g.engine.claimAnnex(boardSize(len(g.engine.local), g.engine.config.Sizes.StageSlot))
}

// Derive makes a group of the given ranks of g, this one among them. Boards
// holds what NewGroupBoard gave each of them. No member may use the group
// until all have made it: frames for a group that is not there are refused.
func (g *Group) Derive(id uint64, name string, ranks []int, boards []int64) (*Group, error) {
	members := make([]*peer, len(ranks))
	for i, rank := range ranks {
		members[i] = g.members[rank]
	}
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	return g.derive(id, name, members, boards)
}

func (g *Group) derive(id uint64, name string, members []*peer, boards []int64) (*Group, error) {
	e := g.engine
	if g.err != nil {
		return nil, g.err
	}
	if len(e.groups) >= MaxGroups {
		return nil, faultf(ErrInvalid, "%s has %d communicators open, which is the limit: close some", e.nameOf(e.self), MaxGroups)
	}
	derived := e.addGroup(id, name, members)
	if local := derived.topology.Local; len(local) > 1 {
		var err error
		if derived.board, err = mapBoard(derived, boards[local[0]]); err != nil {
			delete(e.groups, id)
			return nil, fmt.Errorf("%s cannot get shared memory for another communicator: %w", e.nameOf(e.self), err)
		}
	}
	return derived, nil
}
