package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// A Recorder is told of every call and every wait. Any goroutine may call it.
type Recorder interface {
	// Call is for a call that began at start and has just ended. Peer and tag
	// are negative if it has none. It runs without the engine's lock.
	Call(start time.Time, name, group string, peer, tag, size int)
	// Waited is for time spent on a world rank, or on fault.Nobody. It must not block.
	Waited(rank int, d time.Duration)
}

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
	Queued  bool // it waits only for an errand of this rank's, and that may be at work

	// Of a collective only.
	Seq     uint64
	Members []int // world ranks
}

// State lists the calls that have gone to sleep, which costs the others nothing,
// and counts the collectives begun on each group, by its id.
func (g *Group) State() (waits []Wait, entered map[uint64]uint64) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	entered = map[uint64]uint64{}
	for id, group := range e.groups.open {
		entered[id] = group.history.seq
		for a := &group.agenda; a != nil; a = a.nested() {
			waits = append(waits, a.followersLocked()...)
		}
	}
	for s := range e.duty.listed.all {
		if s.group.lingersLocked() && !e.world.closed.Load() { // the program is not waiting for it
			continue
		}
		wait := Wait{Call: s.describe(), On: s.group, Group: s.group.name, GroupID: s.group.id, Peer: s.worldPeer(), Tag: s.tag, For: e.now() - s.since, Guests: s.group.mixed}
		if s.name == "" {
			latest := s.group.history.latest()
			wait.Call, wait.Seq = e.config.Narrator.Describe(latest.Call), latest.Seq
			for _, p := range s.group.members {
				if rank := e.worldRank(p); rank != fault.Nobody {
					wait.Members = append(wait.Members, rank)
				}
			}
		}
		waits = append(waits, wait)
	}
	return waits, entered
}

func (a *Agenda) followersLocked() (waits []Wait) {
	if a.errands.empty() { // they are waking
		return nil
	}
	g := a.group
	for f := range a.followers.all {
		wait := Wait{Call: "Wait for " + f.awaited, On: g, Group: g.name, GroupID: g.id, Peer: fault.Nobody, Tag: AnyTag, For: g.engine.now() - f.since, Queued: !f.inside}
		if f.awaited == "" {
			wait.Call = "a collective behind " + a.errands.first.item.Name
		}
		if f.inside {
			wait.Peer = g.engine.config.Rank
		}
		waits = append(waits, wait)
	}
	return waits
}

// Functions returns the numbers of the goroutines that are running the functions of errands.
func (g *Group) Functions() (goroutines []string) {
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	for _, group := range g.engine.groups.open {
		for a := group.agenda.nested(); a != nil; a = a.nested() {
			goroutines = append(goroutines, a.goroutine)
		}
	}
	return goroutines
}

// Activity returns a number that changes when the rank takes a message,
// begins a collective, or enters or leaves the function of an errand.
func (g *Group) Activity() (activity uint64) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, p := range e.peers {
		activity += uint64(p.activity) + uint64(p.owed[userTraffic])<<32 // what it sends shows in what it owes
	}
	for _, group := range e.groups.open {
		activity += group.history.seq
		for a := group.agenda.nested(); a != nil; a = a.nested() {
			activity += 1 << 48
		}
	}
	return activity
}

// Unreceived describes the first messages, up to limit, that no receive has matched, and counts the rest.
func (g *Group) Unreceived(limit int) (first []string, more int) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	e.progressLocked(nil) // a rank that is in no call leaves them in its lanes
	e.handOverLocked()
	for _, id := range slices.Sorted(maps.Keys(e.groups.open)) {
		group := e.groups.open[id]
		for m := range group.queues[userTraffic].arrivals.list.all {
			if len(first) == limit {
				more++
				continue
			}
			first = append(first, group.describeArrival(m))
		}
	}
	return first, more
}

func (g *Group) describeArrival(m *message) string {
	count, _ := m.head.extent(nil)
	return fmt.Sprintf("%d × %s from %s with tag %d on %s", count, datatype.Name(m.head.typeID|notNil), g.engine.nameOf(m.from), m.head.tag, g.name)
}

// describe is the name of the call, with that of the task or errand that it waits for.
func (s *sleeper) describe() string {
	for _, in := range s.interests {
		switch r := in.request; {
		case r == nil:
		case r.errand != nil:
			return s.name + " for " + r.errand.Name
		case r.task != nil || r.whole != nil:
			return s.name + " for " + cmp.Or(r.task, r.whole).name
		}
	}
	return s.name
}

// RecordUnfinished records the calls that are asleep as if they ended now. It
// is for a job that is about to be killed, whose trace should show them.
func (g *Group) RecordUnfinished() {
	e := g.engine
	if e.config.Recorder == nil {
		return
	}
	e.mu.Lock()
	var waits []waiting
	for s := range e.duty.listed.all {
		w := s.waiting
		if w.name == "" {
			w.name = e.config.Narrator.Name(w.group.history.latest().Call)
		}
		waits = append(waits, w)
	}
	e.mu.Unlock()
	for _, w := range waits {
		e.config.Recorder.Waited(w.worldPeer(), e.now()-w.since)
	}
	for _, w := range waits { // afterwards, since a wait counts only from the last recorded call
		w.group.record(e.born.Add(w.since), w.name, w.peer, w.tag, 0)
	}
}

func (w *waiting) worldPeer() int {
	if w.peer < 0 {
		return fault.Nobody
	}
	return w.group.engine.worldRank(w.group.members[w.peer])
}

// clock reads the time only if calls are being recorded.
func (e *Engine) clock() time.Time {
	if e.config.Recorder == nil {
		return time.Time{}
	}
	return time.Now()
}

func (g *Group) record(start time.Time, name string, peer, tag, size int) {
	g.engine.config.Recorder.Call(start, name, g.name, max(peer, -1), max(tag, -1), size)
}

func (g *Group) recordReceive(start time.Time, name string, from, tag int, status Status) {
	if status.Matched() {
		from, tag = status.Source, status.Tag
	}
	g.record(start, name, from, tag, status.size())
}
