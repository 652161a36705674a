package member

import (
	"context"
	"math"
	"slices"

	"github.com/shmcomm/shmcomm/internal/progress"
)

// A group lingers when the program has done with it, but members may still access its
// memory. A rank does not leave the job while one does, unless the job has been aborted.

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
	groups := j.lingeringLocked()
	if len(groups) == 0 {
		return
	}
	for _, g := range j.groups() {
		if !g.lingering {
			g.closeLocked()
		}
	}
	over := func() bool { return !slices.ContainsFunc(groups, (*Group).LingersLocked) }
	if j.awaitLocked(progress.DefaultTiming.Stall, over); over() {
		return
	}
	// Nobody subscribes to the world's closing. A member that stalls on this rank only connects to it.
	for rank := range j.world.nearby {
		j.world.tellClosedLocked(rank)
	}
	j.stage = lingering
	j.awaitLocked(math.MaxInt64, over)
}
