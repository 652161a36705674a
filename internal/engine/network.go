package engine

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"time"

	"github.com/shmcomm/shmcomm/internal/link"
)

// network is what a rank needs once it has a peer on another host.
//
// A waiting call polls the sockets itself. The porter goroutine is to them what
// the keeper is to the lanes, except that it never stops draining them. While
// calls are polling it rests, since being woken for each packet would take their CPU.
// Whatever cannot wait for a lazy tick has the engine's ticks going, and they end its rest.
type network struct {
	listener net.Listener
	poller   *link.Poller
	ctx      context.Context
	cancel   context.CancelFunc

	polledByCall bool // since the porter last looked
	polledInTick bool // since the last tick
	resting      bool
	restEnded    chan struct{}
	nextCheck    time.Duration // for silent links
}

// startNetworkLocked takes over listener.
func (e *Engine) startNetworkLocked(listener net.Listener) error {
	poller, err := link.NewPoller()
	if err != nil {
		listener.Close()
		return fmt.Errorf("cannot poll sockets: %w", err)
	}
	n := &network{listener: listener, poller: poller, restEnded: make(chan struct{}, 1)}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	e.network = n
	server := &link.Server{Self: e.self.identity, SecretOf: e.secretOf, Admitted: e.admit}
	e.background.Go(func() { server.Serve(listener) })
	e.background.Go(func() { e.port(n) })
	return nil
}

// stopNetworkLocked needs the mover settled.
func (e *Engine) stopNetworkLocked() {
	n := e.network
	n.cancel()
	n.listener.Close()
	n.poller.Interrupt()
	for _, p := range e.peers {
		if p.remote != nil {
			e.closeLinkLocked(p, down)
		}
	}
}

func (n *network) notePoll() { n.polledByCall, n.polledInTick = true, true }

// tick hands the sockets to the porter, if no call is polling them or no brisk tick will follow.
func (n *network) tick(lastBrisk bool) {
	if lastBrisk || !n.polledInTick {
		n.endRest()
	}
	n.polledInTick = false
}

// endRest makes the porter wait on the sockets from now on.
func (n *network) endRest() {
	n.polledByCall = false
	if n.resting {
		n.resting = false
		select {
		case n.restEnded <- struct{}{}:
		default:
		}
	}
}

// port is the porter.
func (e *Engine) port(n *network) {
	d, timing, checkEvery := &e.duty, &e.config.Timing, link.CheckEvery(e.config.LinkTimeout)
	timer := time.NewTimer(timing.Tick)
	defer timer.Stop()
	e.mu.Lock()
	defer e.mu.Unlock()
	for !e.closing.left {
		d.wokeSleeper = false
		e.checkSilenceLocked(checkEvery)
		served := e.pollSocketsLocked()
		if served {
			e.progressLocked(nil)
		}
		callsPoll := n.polledByCall && !d.napping && (d.parked == 0 || d.outside > 0 || d.hurried)
		if served && !callsPoll && e.moveLocked() {
			e.progressLocked(nil)
		}
		if served && e.needsKeepingLocked() {
			e.handOverLocked()
		}
		var rest time.Duration
		switch {
		case callsPoll && d.exposures == 0:
			rest = max(timing.LazyTick, timing.Tick)
		case callsPoll, e.mover.busy: // an access may come at any time; the socket that the mover is reading stays ready
			rest = timing.Tick
		}
		woke := d.wokeSleeper
		n.resting, n.polledByCall = rest > 0, false

		e.mu.Unlock()
		if woke {
			runtime.Gosched() // the woken call runs on this thread, at once
		}
		if rest > 0 {
			timer.Reset(rest)
			select {
			case <-timer.C:
			case <-n.restEnded:
			case <-n.ctx.Done():
			}
		} else {
			n.poller.Wait(checkEvery)
		}
		e.mu.Lock()
	}
}

// checkSilenceLocked ends, if a check is due, the links whose far host has stopped answering.
func (e *Engine) checkSilenceLocked(every time.Duration) {
	n, now := e.network, e.now()
	if now < n.nextCheck {
		return
	}
	n.nextCheck = now + every/2 // so that a wait of every is never just too early
	for _, stream := range n.poller.Silent(e.config.LinkTimeout) {
		if p := stream.Owner.(*peer); p.remote.stream == stream {
			e.linkFailedLocked(p, link.ErrSilent)
		}
	}
}
