package member

import (
	"fmt"
	"slices"
	"sync"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
)

// MaxGroups is how many communicators a rank may have open. Each is a mapping,
// and Linux allows a process 65,530 of those.
const MaxGroups = 16384

// A Group is the engine's, and its Roster.
type Group struct {
	*engine.Group
	job   *job
	calls Calls
	mixed bool // it has members of another job
	ranks func() map[link.Identity]int

	lineage
	shrinks    shrinks
	absence    absence
	watches    watches
	lingering  bool
	onShutDown []func()

	cause []byte // the notice that broke it, if one did
	// brokenAfterClose means that another member has found a failure, and answers for it.
	brokenAfterClose bool
}

// Calls is what a group knows of its collectives. Its methods run under the lock.
type Calls interface {
	LatestLocked() frame.Signature
	// CompareLocked acts on a member's call, if that shows that their calls have differed.
	CompareLocked(member int, theirs frame.Signature)
}

// Of returns nil for nil.
func Of(g *engine.Group) *Group {
	if g == nil {
		return nil
	}
	return g.Roster.(*Group)
}

func (j *job) addGroupLocked(id uint64, name string, members []*engine.Peer) *Group {
	g := &Group{job: j, mixed: slices.ContainsFunc(members, j.isGuest)}
	g.Group = j.AddGroupLocked(id, name, members, g)
	g.ranks = sync.OnceValue(func() map[link.Identity]int {
		ranks := make(map[link.Identity]int, len(members))
		for rank, p := range members {
			ranks[p.Identity] = rank
		}
		return ranks
	})
	j.keepGuestsLocked(g, 1)
	g.calls = j.adopt(g)
	for rank, p := range members {
		if p.Fate != link.Present {
			g.absence.count++
			g.memberGoneLocked(rank)
		}
	}
	return g
}

// Derive makes a group of the given ranks of g, this one among them. No member may use it until all have made it.
func (g *Group) Derive(id uint64, name string, ranks []int) (*Group, error) {
	members := make([]*engine.Peer, len(ranks))
	for i, rank := range ranks {
		members[i] = g.Members[rank]
	}
	g.job.Lock()
	defer g.job.Unlock()
	if err := g.checkDeriveLocked(); err != nil {
		return nil, err
	}
	return g.addChildLocked(id, name, members), nil
}

func (g *Group) addChildLocked(id uint64, name string, members []*engine.Peer) *Group {
	child := g.job.addGroupLocked(id, name, members)
	child.setParentLocked(g)
	return child
}

func (g *Group) checkDeriveLocked() error {
	if j := g.job; g.Err == nil && j.GroupCountLocked() >= MaxGroups {
		return j.tooManyGroups()
	}
	return g.Err
}

func (j *job) tooManyGroups() error {
	return fault.New(fault.ErrInvalid, "%s has %d communicators open, which is the limit: close some", j.NameOf(j.Self), MaxGroups)
}

// These never change, so the lock may be held or not.

func (g *Group) Calls() Calls    { return g.calls }
func (g *Group) IsWorld() bool   { return g == g.job.world }
func (g *Group) World() *Group   { return g.job.world }
func (g *Group) HasGuests() bool { return g.mixed }

// SameMembers reports whether two groups have the same ranks in the same order.
func (g *Group) SameMembers(other *Group) bool { return slices.Equal(g.Members, other.Members) }

// find returns the rank of the member with an identity, or NoRank.
func (g *Group) find(identity link.Identity) int {
	if uint(identity.Rank) < uint(g.Size()) && g.Members[identity.Rank].Identity == identity {
		return identity.Rank
	}
	if !g.IsWorld() {
		if rank, ok := g.ranks()[identity]; ok {
			return rank
		}
	}
	return engine.NoRank
}

// rankOf returns p's rank, or NoRank. A rank of another job is a different peer in each meeting.
func (g *Group) rankOf(p *engine.Peer) int {
	if rank := g.find(p.Identity); rank != engine.NoRank && g.Members[rank] == p {
		return rank
	}
	return engine.NoRank
}

// Blamed returns the member that err follows from, or NoRank.
func (g *Group) Blamed(err error) int {
	if culprit := fault.Blamed(err); culprit != nil {
		return g.find(link.Identity(*culprit))
	}
	return engine.NoRank
}

// after is the member that many places on from this rank, going round past the last.
func (g *Group) after(places int) int { return (g.Rank() + places) % g.Size() }

// seek returns how many places on, from that many, the first member is that suits; or Size if none does.
func (g *Group) seek(places int, suits func(rank int, p *engine.Peer) bool) int {
	for places < g.Size() && !suits(g.after(places), g.Members[g.after(places)]) {
		places++
	}
	return places
}

// NameOf gives a member's rank in the group and, if that differs, in its job.
func (g *Group) NameOf(rank int) string {
	switch name, world := g.job.NameOf(g.Members[rank]), g.WorldRank(rank); {
	case world == rank:
		return name
	case world >= 0:
		return fmt.Sprintf("rank %d (rank %d of world)", rank, world)
	default:
		return fmt.Sprintf("rank %d (%s)", rank, name)
	}
}

// nearby yields the other members that can be reached without dialling. They
// are the ones that see what this rank does next, such as leaving.
func (g *Group) nearby(yield func(rank int) bool) {
	for rank, p := range g.Members {
		if rank != g.Rank() && (p.Link == nil || p.Link.Open()) && !yield(rank) {
			return
		}
	}
}

func (g *Group) tellLocked(rank int, kind frame.Kind, h frame.Head, body []byte) {
	h.Kind = kind
	g.TellLocked(rank, &h, body, link.Now)
}

// OnShutDownLocked has f called, under the lock, after g is broken and after it is closed.
func (g *Group) OnShutDownLocked(f func()) { g.onShutDown = append(g.onShutDown, f) }

func (g *Group) shutDownLocked(err error) {
	g.lingering = false
	g.ShutDownLocked(err)
	for _, f := range g.onShutDown {
		f()
	}
}

// put stores value in a map that is made on first use.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
