package engine

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// closing is how far the world's Close has got. Each flag implies those above it.
type closing struct {
	begun     bool // no call is accepted; what was sent is being flushed
	announced bool // peers have been told; remote ones have yet to acknowledge
	left      bool // no more progress is made

	once sync.Once
	err  error // what Close returns
	// parting holds the ranks of other jobs that share no group with this one any more.
	parting []*peer
}

const (
	// abortedCloseLimit bounds Close after an abort, when only the cause need get out.
	abortedCloseLimit = 300 * time.Millisecond
	// courtesyLimit bounds how long Close waits for a stopped rank that can lose no message by it.
	courtesyLimit = 2 * time.Second
)

// Close closes a derived group, which is local, or leaves the job.
func (g *Group) Close() error {
	e := g.engine
	if g == e.world {
		e.closing.once.Do(e.leaveJob)
		return e.closing.err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	g.closeLocked()
	e.partLocked()
	return nil
}

func (g *Group) closeLocked() {
	if g.closed.Load() {
		return
	}
	e := g.engine
	g.tellCauseNearbyLocked()
	g.closed.Store(true)
	e.groups.close(g)
	g.shutDownLocked(fault.New(fault.ErrClosed, "%s is closed", g.name))
	if !e.closing.begun {
		for rank := range g.watches.subscribers {
			g.tellLocked(rank, frameClosed, head{call: *g.history.latest()}, nil)
		}
	}
	g.watches = watches{}
	g.releaseIfIdleLocked()
	e.dismissLocked(g)
}

func (e *Engine) leaveJob() {
	e.mu.Lock()
	e.pollLocked()
	e.lingerLocked()
	limit := e.config.LinkTimeout
	if e.news.aborted != nil {
		limit = abortedCloseLimit
	}
	e.flushAllLocked(limit)
	e.announceLeavingLocked()
	e.progressLocked(nil) // of two neighbors that leave at once, one sees the other's last call
	e.awaitPeersLocked(limit, func(p *peer) bool { return p.remote != nil && p.remote.hasStream() })

	e.settleLocked()
	e.closing.left = true
	close(e.left)
	e.duty.timer.Stop()
	e.host.Bells().Keeper.Wake()
	if e.network != nil {
		e.stopNetworkLocked()
	}
	aborted := e.news.aborted != nil
	if !aborted {
		e.closing.err = cmp.Or(e.unreportedErrandLocked(), e.unreported.first())
	}
	e.mu.Unlock()

	e.background.Wait()
	if e.config.OnClose != nil {
		e.config.OnClose(aborted)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.users.done()
}

// flushAllLocked closes every group, and waits until all that this rank owes others has gone out.
func (e *Engine) flushAllLocked(limit time.Duration) {
	e.closing.begun = true
	for _, g := range e.groups.all() {
		g.closeLocked()
	}
	for _, p := range e.output.backlog {
		for r := range p.queue.all {
			if r.head.kind == frameAsk { // nothing waits for the answer now
				e.failLocked(r, nil)
			}
		}
	}
	// A neighbor may have died unnoticed. One that is only stopped loses nothing, since its lanes outlast this rank.
	unread := func(p *peer) bool {
		return p != e.self && p.fate == present && e.news.aborted == nil && p.unread(userTraffic)
	}
	for _, p := range e.neighbors {
		if unread(p) {
			e.ackLocked(p, ackWanted)
		}
	}
	e.awaitAllLocked(min(limit, courtesyLimit), func() bool { return len(e.news.relays) == 0 && !slices.ContainsFunc(e.neighbors, unread) })
	e.awaitPeersLocked(limit, func(p *peer) bool { return !p.queue.empty() || len(p.sends) > 0 })
	// No limit: a peer may be writing into a buffer that the program is about to get back.
	e.awaitAllLocked(math.MaxInt64, e.mover.pulls.empty)
}

func (e *Engine) announceLeavingLocked() {
	e.settleLocked()
	e.closing.announced = true
	e.host.Leave(*e.world.history.latest())
	departed := e.departedAfterLocked()
	for _, p := range e.peers {
		e.sayByeLocked(p, departed)
	}
}

// sayByeLocked sends the last frame of p's link, if it has one.
func (e *Engine) sayByeLocked(p *peer, departed int) {
	if p.remote != nil && p.remote.hasStream() && !p.remote.leaving {
		p.remote.leaving = true
		e.notifyLocked(p, &head{envelope: envelope{kind: frameBye}, call: *e.world.history.latest(), size: int64(departed)}, nil)
	}
}

// awaitAllLocked waits until finished, or for the limit. Whatever may make it so must raise an alert.
func (e *Engine) awaitAllLocked(limit time.Duration, finished func() bool) {
	if finished() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	w := e.world.waiter("Close", AnySource, AnyTag)
	defer w.endLocked()
	for !finished() && w.pauseLocked(ctx) == nil {
	}
}

// awaitPeersLocked waits until no peer is unfinished. Past the limit, it records a loss.
func (e *Engine) awaitPeersLocked(limit time.Duration, unfinished func(*peer) bool) {
	courtesy := min(limit, courtesyLimit)
	if e.awaitEachLocked(courtesy, unfinished) == nil {
		return
	}
	mayLose := func(p *peer) bool {
		return unfinished(p) && (p.hasDetachedSends() || p.remote != nil && (p.unread(userTraffic) || p.unread(collectiveTraffic)))
	}
	for _, p := range e.awaitEachLocked(limit-courtesy, mayLose) {
		if mayLose(p) {
			e.unreported.add(p.identity, e.lossError(p, fmt.Sprintf("has not taken its messages after %v, so they may be lost", limit)))
		}
	}
}

// hasDetachedSends reports whether a send to p has returned nil, and has yet to go.
func (p *peer) hasDetachedSends() bool {
	for _, r := range p.sends {
		if r.orphan && !r.isService() {
			return true
		}
	}
	return false
}

// awaitEachLocked returns nil once no peer is unfinished, or at the limit those that may still be.
func (e *Engine) awaitEachLocked(limit time.Duration, unfinished func(*peer) bool) (rest []*peer) {
	e.awaitAllLocked(limit, func() bool {
		for len(rest) > 0 && !unfinished(rest[0]) {
			rest = rest[1:]
		}
		if len(rest) == 0 { // look at them all again: answering one may have queued more
			rest = nil
			for _, p := range e.peers {
				if unfinished(p) {
					rest = append(rest, p)
				}
			}
		}
		return rest == nil
	})
	return rest
}

// releaseLocked frees what calls may touch outside the lock.
func (e *Engine) releaseLocked() {
	e.host.Detach()
	if e.network != nil {
		e.network.poller.Close()
	}
	if e.config.OnRelease != nil {
		e.config.OnRelease()
	}
}
