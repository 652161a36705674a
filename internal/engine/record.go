package engine

import (
	"fmt"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// A Recorder is told of every call and every wait. Any goroutine may call it.
type Recorder interface {
	// Call is for a call that began at start and has just ended. Peer and tag are negative if it
	// has none. Way is how the message that it received came, if any. It runs without the lock.
	Call(start time.Time, name, group string, peer, tag, size int, way string)
	// Waited is for time spent on a world rank, or on fault.Nobody. It must not block.
	Waited(rank int, d time.Duration)
}

// Clock is 0 unless calls are being recorded.
func (e *Engine) Clock() time.Duration {
	if e.Config.Recorder == nil {
		return 0
	}
	return e.Now()
}

// Record records a call that began at a Clock that was not 0. If it found a message, that one's source and tag stand.
func (g *Group) Record(start time.Duration, name string, peer, tag, size int, found Status) {
	if found.Matched() {
		peer, tag = found.Source, found.Tag
	}
	e := g.Engine
	e.Config.Recorder.Call(time.Now().Add(start-e.Now()), name, g.name, max(peer, -1), max(tag, -1), size, found.way().String())
}

func (e *Engine) waited(place progress.Place, d time.Duration) {
	e.Config.Recorder.Waited(place.Group.(*Group).WorldRank(place.Peer), d)
}

// WorldRank is a member's rank in this job. It is fault.Nobody for one of another job, and for a wildcard.
func (g *Group) WorldRank(rank int) int {
	if rank < 0 || g.Members[rank].Identity.Job != g.Engine.Config.Job {
		return fault.Nobody
	}
	return g.Members[rank].Identity.Rank
}

// NameOf is p as errors call it.
func (e *Engine) NameOf(p *Peer) string {
	if p.Identity.Job != e.Config.Job {
		return fmt.Sprintf("rank %d of the other job", p.Identity.Rank)
	}
	return fmt.Sprintf("rank %d", p.Identity.Rank)
}

// UnreceivedLocked yields a way to describe each of the program's messages that no receive has matched.
func (g *Group) UnreceivedLocked(yield func(describe func() string) bool) {
	for m := range g.queues[frame.User].unexpected.All {
		if !yield(func() string { return g.describe(m) }) {
			return
		}
	}
}
