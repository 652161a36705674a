package member

import (
	"context"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// A group lingers when the program has done with it, but members may still access its
// memory. A rank does not leave the job while one does, unless the job has been aborted.

// maxLingerPause bounds how long a peer that has just connected waits to hear that the world is closed.
const maxLingerPause = time.Second

// LingerLocked has g linger until it is closed or broken, as it must not be yet.
func (g *Group) LingerLocked() { g.lingering = true }

func (g *Group) LingersLocked() bool { return g.lingering }

func (j *job) lingeringLocked() []*Group {
	if j.Serving == 0 {
		return nil
	}
	return slices.DeleteFunc(j.groups(), func(g *Group) bool { return !g.lingering })
}

// AwaitLingering waits until no group with g's members lingers.
func (g *Group) AwaitLingering(ctx context.Context, name string) error {
	g.job.Lock()
	defer g.job.Unlock()
	others := slices.DeleteFunc(g.job.lingeringLocked(), func(other *Group) bool { return !other.SameMembers(g) })
	if len(others) == 0 {
		return nil
	}
	return g.awaitLocked(ctx, name, func() bool { return !slices.ContainsFunc(others, (*Group).LingersLocked) })
}

// lingerLocked comes before leaving the job, and waits until no group lingers. It first closes
// the rest, since members that wait for this rank on those would never get to end the wait.
func (j *job) lingerLocked() {
	lingering := j.lingeringLocked()
	if len(lingering) == 0 {
		return
	}
	for _, g := range j.groups() {
		if !g.lingering {
			g.closeLocked()
		}
	}
	over := func() bool { return !slices.ContainsFunc(lingering, (*Group).LingersLocked) }
	// Nobody subscribes to the world's closing. A member that stalls on this rank only connects to it.
	told := map[*engine.Peer]bool{j.Self: true}
	for pause := progress.DefaultTiming.Stall; ; pause = min(2*pause, maxLingerPause) {
		if j.awaitLocked(pause, over); over() {
			return
		}
		for rank, p := range j.world.Members {
			if !told[p] && (p.Link == nil || p.Link.Open()) {
				told[p] = true
				j.world.tellClosedLocked(rank)
			}
		}
	}
}
