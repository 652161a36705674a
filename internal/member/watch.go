package member

import (
	"context"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
)

// How a rank comes to know that a member has gone:
//
//   - The segment says when a neighbor leaves the world or dies, and a link
//     says the same of the rank at its other end.
//   - Each rank keeps a link to a witness on another host, which will see it die
//     even if its whole host does, and send a notice of that.
//   - Each rank watches its successor, the next in the world that is still there,
//     so a rank whose successors have all gone knows that it is the last. See ring.go.
//   - A call that stalls on one member watches it: it dials it and, on a derived
//     group, subscribes to its closing that group.
//   - A wildcard fails only on a death or when every other member has gone, so
//     on a derived group it watches just one member at a time, of each job.
//
// So links grow with the peers that a rank really uses, not with the job.

// watches is whom a group watches, and who watches it.
type watches struct {
	watched     map[int]bool
	subscribers map[int]bool
	// sentinels has, for each job, how far after this rank the member is that
	// wildcards watch. It is nil until a wildcard has stalled.
	sentinels map[uint64]int
}

func (g *Group) NeedsWatchLocked(rank int) bool {
	switch {
	case g.Err != nil || rank == engine.NoRank || rank == g.Rank():
		return false
	case g.IsWorld():
		return g.LinkTo(rank) != nil && !g.LinkTo(rank).Wanted()
	case rank == engine.AnySource:
		return g.watches.sentinels == nil
	}
	return !g.watches.watched[rank]
}

func (g *Group) WatchLocked(rank int) {
	switch {
	case !g.NeedsWatchLocked(rank):
	case g.IsWorld():
		g.LinkTo(rank).Connect()
	case rank == engine.AnySource:
		for _, p := range g.Members {
			put(&g.watches.sentinels, p.Identity.Job, 1)
		}
		g.watchSentinelsLocked()
	default:
		put(&g.watches.watched, rank, true)
		g.tellLocked(rank, frame.Watch, frame.Head{}, nil)
	}
}

// watchSentinelsLocked replaces any that has gone.
func (g *Group) watchSentinelsLocked() {
	for job, places := range g.watches.sentinels {
		places = g.seek(places, func(rank int, p *engine.Peer) bool { return p.Identity.Job == job && !g.AbsentLocked(rank) })
		g.watches.sentinels[job] = places
		if places < g.Size() {
			g.WatchLocked(g.after(places))
		}
	}
}

// SubscribeLocked tells a member that has stalled on this rank when g is broken or closed, or that it is.
func (g *Group) SubscribeLocked(member int) {
	if g.tellCauseLocked(member); g.Closed.Load() && !g.IsWorld() { // leaving the world is announced when all is sent
		g.tellClosedLocked(member)
		return
	}
	put(&g.watches.subscribers, member, true)
	g.tellOfDeathsLocked(member, g.absence.dead...)
}

func (g *Group) tellClosedLocked(member int) {
	g.tellLocked(member, frame.Closed, frame.Head{Call: g.calls.LatestLocked()}, nil)
}

// AwaitWitness waits until a rank on another host would see this one die, and this one its
// successor. Before that, a death looks like leaving. Either may be stopped or short of descriptors, which
// fails no job, so after the link timeout this rank goes on without.
func (g *Group) AwaitWitness(ctx context.Context) error {
	if j := g.job; j.unwitnessed.Err() == nil {
		select {
		case <-j.unwitnessed.Done():
		case <-time.After(j.Config.LinkTimeout):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (j *job) onByeLocked(p *engine.Peer, h *frame.Head) {
	j.sawLeaveLocked(p) // before p can go on, so that the word outlives a death of this rank's that follows
	j.recordOf(p).lastCall = h.Call
	// The answer acknowledges all that p has sent. If it cannot go at once, p hangs up when it has read it.
	j.SettleLocked()
	j.post(p, frame.Pong, frame.Head{Flag: 1})
	if p.Link == nil || p.Link.Push() && !p.QueuedLocked() {
		j.peerGoneLocked(p, link.Left, "")
	}
}
