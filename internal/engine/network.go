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
// A waiting call polls the sockets itself. The watcher goroutine is to them
// what the keeper is to the lanes, except that it never stops draining them:
// a full socket would look like a dead link. While calls are polling it only
// ticks, since being woken for each packet would take their CPU.
type network struct {
	listener net.Listener
	poller   *link.Poller
	ctx      context.Context
	cancel   context.CancelFunc

	polledByCall bool // since the watcher last looked
	resting      bool
	duty         chan struct{}
}

// startNetwork takes over listener.
func (e *Engine) startNetwork(listener net.Listener) error {
	poller, err := link.NewPoller()
	if err != nil {
		listener.Close()
		return fmt.Errorf("cannot watch sockets: %w", err)
	}
	n := &network{listener: listener, poller: poller, duty: make(chan struct{}, 1)}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	e.network = n
	server := link.Server{Self: e.self.identity, SecretOf: e.secretOf, Admitted: e.admit}
	e.background.Go(func() { server.Serve(listener) })
	e.background.Go(func() { e.watchSockets(n) })
	return nil
}

func (e *Engine) stopNetwork() {
	n := e.network
	n.cancel()
	n.listener.Close()
	n.poller.Interrupt()
	for _, p := range e.peers {
		if p.link != nil {
			p.link.close()
		}
	}
}

func (e *Engine) pollSockets() {
	for _, stream := range e.network.poller.Ready() {
		e.serveLink(stream.Owner.(*peer))
	}
}

func (e *Engine) serveLink(p *peer) {
	if !p.link.isUp() {
		return
	}
	if p.link.stream.Flush() {
		e.bulk++
	}
	if err := e.readLink(p); err != nil {
		e.linkFailed(p, err)
	}
}

// callToDuty makes the watcher wait on the sockets from now on.
func (n *network) callToDuty() {
	n.polledByCall = false
	if n.resting {
		n.resting = false
		select {
		case n.duty <- struct{}{}:
		default:
		}
	}
}

func (e *Engine) watchSockets(n *network) {
	timer := time.NewTimer(tick)
	defer timer.Stop()
	var checked time.Time
	e.mu.Lock()
	defer e.mu.Unlock()
	for !e.closing.left {
		bulk := e.bulk
		e.wokeSleeper = false
		e.poll()
		if time.Since(checked) >= link.CheckEvery(e.config.LinkTimeout) {
			checked = time.Now()
			for _, stream := range n.poller.Silent(e.config.LinkTimeout) {
				e.linkFailed(stream.Owner.(*peer), link.ErrSilent)
			}
		}
		if len(e.backlog) > 0 || len(e.copies) > 0 {
			e.handOver()
		}
		rest := n.polledByCall && !e.napping && (e.parked == 0 || e.outside > 0)
		more := bulk != e.bulk && !rest
		woke := e.wokeSleeper
		n.resting, n.polledByCall = rest, false

		e.mu.Unlock()
		if woke || more {
			runtime.Gosched()
		}
		if rest {
			timer.Reset(tick)
			select {
			case <-timer.C:
			case <-n.duty:
			case <-n.ctx.Done():
			}
		} else if !more {
			n.poller.Wait(link.CheckEvery(e.config.LinkTimeout))
		}
		e.mu.Lock()
	}
}
