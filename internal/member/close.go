package member

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// A stage is how far the world's Close has got.
type stage int

const (
	running   stage = iota
	lingering       // each rank that connects is told that the world is closed
	flushing        // no call is accepted; what was sent is going out
	announced       // peers have been told; those on other hosts have yet to answer
)

const (
	// abortedCloseLimit bounds Close after an abort, when only the cause need get out.
	abortedCloseLimit = 300 * time.Millisecond
	// courtesyLimit bounds how long Close waits for a stopped rank that can lose no message by it.
	courtesyLimit = 2 * time.Second
)

// Close closes a derived group, which is local, or leaves the job.
func (g *Group) Close() error {
	j := g.job
	if g.IsWorld() {
		j.closing.Do(j.leave)
		return j.closeErr
	}
	j.Lock()
	defer j.Unlock()
	g.closeLocked()
	j.partLocked()
	return nil
}

func (g *Group) closeLocked() {
	if g.Closed.Load() {
		return
	}
	g.tellCauseNearbyLocked()
	g.Closed.Store(true)
	g.shutDownLocked(g.ClosedError())
	g.leaveLineageLocked()
	g.closeShrinksLocked()
	if g.job.stage < flushing {
		for rank := range g.watches.subscribers {
			g.tellClosedLocked(rank)
		}
	}
	g.watches, g.onShutDown = watches{}, nil
	g.job.keepGuestsLocked(g, -1)
}

// ClosedError is that of a call on g once it is closed.
func (g *Group) ClosedError() error { return fault.New(fault.ErrClosed, "%s is closed", g.Name()) }

func (j *job) leave() {
	j.Lock()
	j.PollLocked()
	j.lingerLocked()
	limit := j.Config.LinkTimeout
	if j.aborted != nil {
		limit = abortedCloseLimit
	}
	j.flushLocked(limit)

	j.FallSilentLocked()
	j.stage = announced
	j.Host.Leave(j.world.calls.LatestLocked())
	if j.Network != nil {
		j.Network.Leave()
	}
	for _, p := range j.peers() {
		j.sayByeLocked(p)
	}
	j.PassLocked(true) // of two neighbors that leave at once, one sees the other's last call
	j.awaitPeersLocked(limit, func(p *engine.Peer) bool { return p.Link != nil && p.Link.Open() })

	j.StopLocked()
	aborted := j.aborted != nil
	if !aborted {
		j.closeErr = j.Unreported.First(j.isKnownLocked)
	}
	j.Unlock()
	if j.hooks.OnClose != nil {
		j.hooks.OnClose(aborted)
	}
	j.Lock()
	defer j.Unlock()
	j.ReleaseLocked()
}

// Kill ends this rank as SIGKILL would its process, for a job whose ranks are
// goroutines. Nothing more is sent: neighbors find it dead in the segment, and
// its links end with no goodbye. Its own calls fail as they do after Close.
// Once the world's Close has begun, Kill only waits for that.
func (g *Group) Kill() { g.job.closing.Do(g.job.die) }

func (j *job) die() {
	j.Lock()
	defer j.Unlock()
	j.FallSilentLocked()
	if j.stage = announced; j.aborted == nil { // so that the rank's deferred calls cannot abort the job
		j.aborted = fault.ErrClosed
	}
	if j.Network != nil {
		j.Network.Stop()
	}
	for _, g := range j.groups() {
		g.closeLocked()
	}
	j.Self.Neighbor.Ended(false)
	j.StopLocked()
	j.ReleaseLocked()
}

// flushLocked closes every group, and waits until all that this rank owes others has gone out.
func (j *job) flushLocked(limit time.Duration) {
	j.stage = flushing
	for _, g := range j.groups() {
		g.closeLocked()
	}
	j.UnpostLocked(frame.Ask, frame.Watch) // nothing waits for the answers now
	for _, p := range j.world.Members {
		j.sayLeavingLocked(p)
	}
	j.awaitHeardLocked(min(limit, courtesyLimit))
	j.awaitPeersLocked(limit, (*engine.Peer).BusyLocked)
	j.awaitHandoverLocked(min(limit, courtesyLimit))
}

// awaitHeardLocked waits until others have taken over this rank's notices, and neighbors have read its messages.
func (j *job) awaitHeardLocked(limit time.Duration) {
	// A neighbor may have died unnoticed. One that is only stopped loses nothing, since its lanes outlast this rank.
	for _, p := range j.Neighbors {
		j.pingLocked(p)
	}
	j.awaitLocked(limit, func() bool { return len(j.relays) == 0 && !slices.ContainsFunc(j.Neighbors, j.hasUnreadLocked) })
}

// hasUnreadLocked reports whether p is a neighbor that has yet to read one of the program's messages.
func (j *job) hasUnreadLocked(p *engine.Peer) bool {
	return p.Neighbor != nil && p != j.Self && p.Fate == link.Present && j.aborted == nil && p.Neighbor.Out.MarkUnread()
}

// pingLocked has such a neighbor read, and then wake this rank. It is repeated at
// each answer, since that may come before the lane shows what has been read.
func (j *job) pingLocked(p *engine.Peer) {
	if j.hasUnreadLocked(p) {
		j.post(p, frame.Ping, frame.Head{})
	}
}

// sayByeLocked sends the last frame of p's link, if it has one.
func (j *job) sayByeLocked(p *engine.Peer) {
	if p.Link != nil && p.Link.Leave() {
		j.post(p, frame.Bye, frame.Head{Call: j.world.calls.LatestLocked()})
	}
}

// awaitLocked waits until finished, or for the limit. Whatever may make it so must broadcast.
func (j *job) awaitLocked(limit time.Duration, finished func() bool) {
	if !finished() {
		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		_ = j.world.awaitLocked(ctx, "Close", finished) // the caller looks again
	}
}

func (g *Group) awaitLocked(ctx context.Context, name string, holds func() bool) error {
	place := progress.Place{Group: g.Group, Name: name, Peer: engine.AnySource, Tag: engine.AnyTag, Broad: true}
	return g.job.WaitLocked(ctx, &place, &progress.Cond{Holds: holds})
}

// awaitPeersLocked waits until no peer is unfinished. Past the limit, it records a loss.
func (j *job) awaitPeersLocked(limit time.Duration, unfinished func(*engine.Peer) bool) {
	courtesy := min(limit, courtesyLimit)
	mayLose := func(p *engine.Peer) bool { return unfinished(p) && p.UndeliveredLocked() }
	j.awaitLocked(courtesy, func() bool { return !slices.ContainsFunc(j.peers(), unfinished) })
	j.awaitLocked(limit-courtesy, func() bool { return !slices.ContainsFunc(j.peers(), mayLose) })
	for _, p := range j.peers() {
		if mayLose(p) {
			j.Unreported.Add(p.Identity, j.lossError(p, fmt.Sprintf("has not taken its messages after %v, so they may be lost", limit)))
		}
	}
}
