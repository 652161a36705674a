package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// A group lingers when the program has done with it, but members may still access its
// memory. A rank does not leave the job while one does, unless the job has been aborted.

// maxLingerPause bounds how long a peer that has just connected waits to hear that the world is closed.
const maxLingerPause = time.Second

// Linger fails this rank's present and future accesses, and goes on serving the members' until
// g is closed or broken. It returns what is already known to be wrong with g.
func (g *Group) Linger() error {
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	if g.err == nil {
		g.exposed.lingering = true
		g.troubled.Store(true)
		g.engine.failWhereLocked(nil, g.members, func(r *request) error {
			if r.group != g {
				return nil
			}
			return g.lingerError()
		})
	}
	return cmp.Or(g.err, g.deathErrorLocked())
}

func (g *Group) lingerError() error { return fault.New(fault.ErrClosed, "%s is closed", g.name) }

func (g *Group) lingersLocked() bool { return g.exposed.lingering }

func (e *Engine) lingeringLocked() []*Group {
	if e.duty.exposures == 0 {
		return nil
	}
	return slices.DeleteFunc(e.groups.all(), func(g *Group) bool { return !g.lingersLocked() })
}

// AwaitLingering waits until no group with g's members lingers.
func (g *Group) AwaitLingering(ctx context.Context, name string) (err error) {
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	w := g.waiter(name, AnySource, AnyTag)
	defer w.endLocked()
	for _, other := range g.engine.lingeringLocked() {
		for err == nil && other.lingersLocked() && other.SameMembers(g) {
			err = w.pauseLocked(ctx)
		}
	}
	return err
}

// lingerLocked comes before leaving the job, and waits until no group lingers. It first closes
// the rest, since members that wait for this rank on those would never get to end the wait.
func (e *Engine) lingerLocked() {
	lingering := e.lingeringLocked()
	if len(lingering) == 0 {
		return
	}
	for _, g := range e.groups.all() {
		if !g.lingersLocked() {
			g.closeLocked()
		}
	}
	over := func() bool { return !slices.ContainsFunc(lingering, (*Group).lingersLocked) }
	// Nobody subscribes to the world's closing. A member that stalls on this rank only connects to it.
	told := map[*peer]bool{e.self: true}
	for pause := DefaultTiming.Stall; ; pause = min(2*pause, maxLingerPause) {
		if e.awaitAllLocked(pause, over); over() {
			return
		}
		for rank, p := range e.world.members {
			if !told[p] && (p.remote == nil || p.remote.hasStream()) {
				told[p] = true
				e.world.tellLocked(rank, frameClosed, head{call: *e.world.history.latest()}, nil)
			}
		}
	}
}
