package engine

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
)

func TestSleepingCallEndsPortersRest(t *testing.T) {
	parkedAndNapping(t, func(t *testing.T, timing Timing) {
		ranks := startRanks(t, "ab", timing)
		ranks[0].locked(func(e *Engine) { e.network.polledByCall = true })
		check(t, ranks[1].send(eagerSize, 0, 0))
		ranks[0].until(func(e *Engine) bool { return e.network.resting })

		received := ranks[0].startRecv(1, 1)
		ranks[0].untilAsleep(1)
		check(t, ranks[1].send(eagerSize, 0, 1))
		check(t, <-received)
	})
}

// The porter's wait ends after a second in any case, which would only make Close
// slow. So this waits often enough for those seconds to add up to a hang.
func TestCloseInterruptsPoller(t *testing.T) {
	r := startRanks(t, "ab", parking)[0]
	r.locked(func(e *Engine) { e.users.add() }) // keeps the poller open
	defer r.locked(func(e *Engine) { e.users.done() })
	check(t, r.Close())
	for range 2 * (hangLimit()/time.Second + 1) {
		r.engine.network.poller.Wait(never)
	}
}

func TestRankThatCannotDialAcceptsItsPeersCall(t *testing.T) {
	ranks := startRanks(t, "ab", UntimedWaits)
	ranks[0].locked(func(e *Engine) {
		e.config.Dial = func(context.Context, string, time.Duration) (net.Conn, error) { return nil, syscall.EADDRNOTAVAIL }
	})
	sent := start(func() error { return ranks[0].send(eagerSize, 1, 0) })
	ranks[0].until(func(e *Engine) bool { return e.world.members[1].remote.state == dialling })
	check(t, ranks[1].send(eagerSize, 0, 0))
	check(t, <-sent)
}

func dialsFail(cause error) func(*Config) {
	return func(c *Config) {
		c.Dial = func(context.Context, string, time.Duration) (net.Conn, error) { return nil, cause }
	}
}

func TestPeerWithNoRouteIsNamedWithTheCause(t *testing.T) {
	r := startRanks(t, "ab", UntimedWaits, dialsFail(syscall.EHOSTUNREACH))[0]
	for _, err := range []error{r.send(eagerSize, 1, 0), <-r.startRecv(1, 0), r.send(hugeSize, 1, 0)} {
		if want := "rank 1 cannot be reached: " + syscall.EHOSTUNREACH.Error() + "; a firewall may be the cause"; !errors.Is(err, fault.ErrPeerGone) || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRankThatWasGivenUpIsNotToldThatItsPeerHasLeft(t *testing.T) {
	for _, failure := range []error{syscall.EHOSTUNREACH, syscall.ECONNREFUSED} {
		ranks := startRanks(t, "ab", UntimedWaits)
		ranks[0].locked(func(e *Engine) { dialsFail(failure)(&e.config) })
		if err := ranks[0].send(eagerSize, 1, 0); !errors.Is(err, fault.ErrPeerGone) {
			t.Fatalf("got %v", err)
		}
		want := "rank 0 has given this rank up as out of reach: look for a firewall or a fault in the network"
		if err := ranks[1].send(eagerSize, 0, 0); !errors.Is(err, fault.ErrPeerGone) || err.Error() != want {
			t.Errorf("after %v: got %v, want %s", failure, err, want)
		}
	}
}

func TestWildcardNamesARankWithNoRoute(t *testing.T) {
	r := startRanks(t, "abc", UntimedWaits, dialsFail(syscall.EHOSTUNREACH))[0]
	r.locked((*Engine).keepInTouchLocked)
	if err, want := <-r.startRecv(AnySource, 0), "rank 1 cannot be reached: "+syscall.EHOSTUNREACH.Error()+"; a firewall may be the cause"; !errors.Is(err, fault.ErrPeerGone) || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

// A proxy or a tunnel with nothing behind it accepts each connection, and then hangs up.
func TestCallFailsWhenEveryHandshakeIsCutShort(t *testing.T) {
	ranks := startRanks(t, "ab", UntimedWaits, func(c *Config) { c.LinkTimeout = 100 * time.Millisecond })
	var mended atomic.Bool
	ranks[0].locked(func(e *Engine) {
		e.config.Dial = func(ctx context.Context, address string, _ time.Duration) (net.Conn, error) {
			if mended.Load() {
				return link.Dial(ctx, address, never)
			}
			near, far := net.Pipe()
			return near, far.Close()
		}
	})
	if err := ranks[0].send(eagerSize, 1, 0); err == nil || !strings.Contains(err.Error(), "rank 0 has had no link to rank 1 for 100ms: its connections end during the handshake") {
		t.Errorf("got %v", err)
	}
	mended.Store(true)
	ranks[0].until(func(e *Engine) bool { return e.world.members[1].remote.state == up })
	check(t, ranks[0].send(eagerSize, 1, 0))
}
