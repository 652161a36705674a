package engine

import (
	"strconv"
	"time"

	faults "github.com/shmcomm/shmcomm/internal/fault"

	"github.com/shmcomm/shmcomm/internal/job/control"
)

// State says what this rank's calls are waiting for. It lists only those that
// have gone to sleep, so it costs the fast path nothing.
func (g *Group) State() control.Message {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	state := control.Message{Kind: control.State, Entered: map[uint64]uint64{}}
	for id, group := range e.groups {
		state.Entered[id] = group.call.Seq
	}
	for s := range e.sleepers.all {
		wait := control.Wait{Call: s.name, Comm: s.group.name, CommID: s.group.id, Peer: s.worldPeer(), For: e.now() - s.since}
		switch {
		case s.name == "":
			wait.Call, wait.Collective = s.group.call.String(), s.group.call.Seq
			for _, p := range s.group.members {
				if rank := e.worldRank(p); rank != faults.Nobody {
					wait.Members = append(wait.Members, rank)
				}
			}
		case s.tag == AnyTag:
			wait.Tag = "any"
		default:
			wait.Tag = strconv.Itoa(s.tag)
		}
		state.Waits = append(state.Waits, wait)
	}
	return state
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
	for s := range e.sleepers.all {
		w := s.waiting
		if w.name == "" {
			w.name = w.group.call.Kind.String()
		}
		waits = append(waits, w)
	}
	e.mu.Unlock()
	for _, w := range waits {
		e.config.Recorder.Waited(w.worldPeer(), e.now()-w.since)
		w.group.record(e.born.Add(w.since), w.name, w.peer, w.tag, 0)
	}
}

func (w *waiting) worldPeer() int {
	if w.peer < 0 {
		return faults.Nobody
	}
	return w.group.engine.worldRank(w.group.members[w.peer])
}

// The rest need no lock, and must not hold it: recording may write to shmrun.

// clock reads the time only if calls are being recorded.
func (e *Engine) clock() time.Time {
	if e.config.Recorder == nil {
		return time.Time{}
	}
	return time.Now()
}

func (g *Group) record(start time.Time, name string, peer, tag, size int) {
	g.engine.config.Recorder.Call(start, control.Event{Name: name, Comm: g.name, Peer: max(peer, -1), Tag: max(tag, -1), Bytes: int64(size)})
}

func (g *Group) recordReceive(start time.Time, name string, from, tag int, status *Status) {
	if status.Matched() {
		from, tag = status.Source, status.Tag
	}
	g.record(start, name, from, tag, status.size())
}
