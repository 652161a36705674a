package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

// closing is how far the world's Close has got. Each flag implies those above it.
type closing struct {
	begun     bool // no call is accepted; what was sent is being flushed
	announced bool // peers have been told; remote ones have yet to acknowledge
	left      bool // no more progress is made
	stopped   bool // the goroutines have ended

	once sync.Once
	loss error
}

// abortedCloseLimit bounds Close after an abort, when only the cause need get out.
const abortedCloseLimit = 300 * time.Millisecond

// Close closes a derived group, which is local, or leaves the job.
func (g *Group) Close() error {
	e := g.engine
	if g == e.world {
		e.closing.once.Do(e.leaveJob)
		return e.closing.loss
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	g.close()
	return nil
}

func (g *Group) close() {
	if g.closed {
		return
	}
	e := g.engine
	g.repeatBreak()
	g.closed = true
	delete(e.groups, g.id)
	e.lastGroup = nil
	g.shutDown(faultf(ErrClosed, "%s is closed", g.name))
	if !e.closing.begun {
		for rank := range g.subscribers {
			g.tell(rank, frameClosed, head{call: *g.call}, nil)
		}
	}
	if !g.busy {
		g.releaseBoard()
	}
}

func (e *Engine) leaveJob() {
	e.mu.Lock()
	e.poll()
	limit := e.config.LinkTimeout
	if e.aborted != nil {
		limit = abortedCloseLimit
	}

	e.closing.begun = true
	for _, g := range e.allGroups() {
		g.close()
	}
	e.awaitPeers(limit, func(p *peer) bool {
		return p.queue.first != nil || len(p.sends) > 0 || p.link != nil && p.link.state == dialling
	})
	// No limit: a peer may be writing into a buffer that the program is about to get back.
	e.awaitPeers(math.MaxInt64, func(p *peer) bool {
		return slices.ContainsFunc(e.copies, func(r *request) bool { return r.peer == p })
	})

	e.closing.announced = true
	e.self.block.lastCall = *e.world.call
	e.host.fates[e.self.place].Store(uint32(left))
	e.announce(false)
	for _, p := range e.peers {
		if p.link.isUp() {
			e.notify(p, &head{envelope: envelope{kind: frameBye}, call: *e.world.call}, nil)
		}
	}
	// A peer hangs up when it reads the goodbye, and so everything before it.
	e.awaitPeers(limit, func(p *peer) bool { return p.link.isUp() })

	e.closing.left = true
	e.self.block.keeperBell.Wake()
	if e.network != nil {
		e.stopNetwork()
	}
	aborted := e.aborted != nil
	e.mu.Unlock()

	e.background.Wait()
	if e.config.OnClose != nil {
		e.config.OnClose(aborted)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closing.stopped = true
	e.users++
	e.dropUser()
}

// awaitPeers waits until no peer is unfinished, or for the limit.
func (e *Engine) awaitPeers(limit time.Duration, unfinished func(*peer) bool) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	w := e.world.waiter("Close", AnySource, AnyTag)
	defer w.end()
	for _, p := range e.peers {
		for unfinished(p) {
			if w.pause(ctx) != nil && unfinished(p) {
				if p.sentTo {
					e.recordLoss(p, fmt.Sprintf("has not taken its messages after %v, so they may be lost", limit))
				}
				break
			}
		}
	}
}

// noteLoss records, for Close to report, that p went before it had all that was sent to it.
func (e *Engine) noteLoss(p *peer) { e.recordLoss(p, "went before it had every message sent to it") }

// errLoss marks the error of Close. The peer's end may follow from this rank's
// leaving, so it does not excuse a bad exit as other errors do.
var errLoss = errors.New("messages were lost")

func (e *Engine) recordLoss(p *peer, how string) {
	if e.closing.loss == nil && e.aborted == nil {
		e.closing.loss = &fault{e.nameOf(p) + " " + how, []error{ErrPeerGone, errLoss}, p}
	}
}

// dropUser releases the shared memory once Close and every call have finished with it.
func (e *Engine) dropUser() {
	if e.users--; e.users > 0 || !e.closing.stopped {
		return
	}
	e.closing.stopped = false
	for _, p := range e.local {
		p.window.Close()
	}
	if e.network != nil {
		e.network.poller.Close()
	}
	if e.config.OnRelease != nil {
		e.config.OnRelease()
	}
}
