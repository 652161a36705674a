package collective

import (
	"cmp"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/member"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// These describe a rank, for reports of jobs that are stuck. Any of its groups will do.

// A Wait is a call that is asleep.
type Wait struct {
	Call    string // its name, or a collective's description
	On      *Group
	Group   string
	GroupID uint64
	Peer    int // a world rank, or fault.Nobody
	Tag     int
	For     time.Duration
	Guests  bool // the group has ranks of another job
	Queued  bool // it waits only for a pending collective of this rank's, and that may be at work

	// Of a collective only.
	Seq     uint64
	Members []int // world ranks
}

func groupAt(place *progress.Place) *Group { return GroupOf(member.Of(place.Group.(*engine.Group))) }

// openLocked lists the rank's groups, by id.
func (g *Group) openLocked() (groups []*Group) {
	for _, open := range g.engine.GroupsLocked() {
		groups = append(groups, GroupOf(member.Of(open)))
	}
	slices.SortFunc(groups, func(a, b *Group) int { return cmp.Compare(a.ID(), b.ID()) })
	return groups
}

// State lists the calls that have gone to sleep, which costs the others nothing,
// and counts the collectives begun on each group, by its id.
func (g *Group) State() (waits []Wait, entered map[uint64]uint64) {
	g.engine.Lock()
	defer g.engine.Unlock()
	entered = map[uint64]uint64{}
	for _, open := range g.openLocked() {
		entered[open.ID()] = open.history.seq
	}
	for place, waited := range g.engine.AsleepLocked {
		on := groupAt(&place)
		if on.LingersLocked() && !on.World().Closed.Load() { // the program is not waiting for it
			continue
		}
		wait := Wait{Call: place.Name, On: on, Group: on.Name(), GroupID: on.ID(), Peer: on.WorldRank(place.Peer), Tag: place.Tag, For: waited, Guests: on.HasGuests()}
		switch wait.Queued = place.Queued; {
		case place.Name == behindName:
			wait.Call += " behind " + place.For
		case place.For != "":
			wait.Call += " for " + place.For
		case place.Call != nil:
			wait.Call, wait.Seq = describe(place.Call.Call), place.Call.Seq
			for member := range on.Size() {
				if rank := on.WorldRank(member); rank != fault.Nobody {
					wait.Members = append(wait.Members, rank)
				}
			}
		}
		waits = append(waits, wait)
	}
	return waits, entered
}

// Functions returns the numbers of the goroutines that are running the function of a Start.
func (g *Group) Functions() (goroutines []string) {
	g.engine.Lock()
	defer g.engine.Unlock()
	for _, open := range g.openLocked() {
		for s := open.queue.running(); s != nil; s = s.queue.running() {
			goroutines = append(goroutines, s.goroutineLocked())
		}
	}
	return goroutines
}

// Activity returns a number that changes when the rank sends or takes a message,
// begins a collective, or enters or leaves the function of a Start.
func (g *Group) Activity() uint64 {
	g.engine.Lock()
	defer g.engine.Unlock()
	activity := g.ActivityLocked()
	for _, open := range g.openLocked() {
		activity += open.history.seq
		for s := open.queue.running(); s != nil; s = s.queue.running() {
			activity += 1 << 48
		}
	}
	return activity
}

// Unreceived describes the first messages, up to limit, that no receive has matched, and counts the rest.
func (g *Group) Unreceived(limit int) (first []string, more int) {
	g.engine.Lock()
	defer g.engine.Unlock()
	g.engine.PollLocked() // a rank that is in no call leaves them in its lanes
	g.engine.HandOverLocked()
	for _, open := range g.openLocked() {
		for describe := range open.UnreceivedLocked {
			if len(first) < limit {
				first = append(first, describe())
			} else {
				more++
			}
		}
	}
	return first, more
}

// RecordUnfinished records the calls that are asleep as if they ended now. It
// is for a job that is about to be killed, whose trace should show them.
func (g *Group) RecordUnfinished() {
	e := g.engine
	if e.Config.Recorder == nil {
		return
	}
	var calls []func()
	e.Lock()
	for place, waited := range e.AsleepLocked {
		on, start := groupAt(&place), e.Now()-waited
		name := place.Name
		if place.Queued {
			continue
		} else if place.Call != nil {
			name = nameOf(place.Call.Call)
		}
		e.Config.Recorder.Waited(on.WorldRank(place.Peer), waited)
		calls = append(calls, func() { on.Record(start, name, place.Peer, place.Tag, 0, engine.Status{}) })
	}
	e.Unlock()
	for _, record := range calls { // afterwards, since a wait counts only from the last recorded call
		record()
	}
}
