package engine_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/progress"
)

type dialer = func(context.Context, string, time.Duration) (net.Conn, error)

// dialWith gives each of the first ranks its own.
func dialWith(dialers ...dialer) func(*engine.Config) {
	return func(c *engine.Config) { c.Dial = dialers[c.Rank] }
}

func failing(cause error) dialer {
	return func(context.Context, string, time.Duration) (net.Conn, error) { return nil, cause }
}

// after dials once ready is closed.
func after(ready <-chan struct{}) dialer {
	return func(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) {
		select {
		case <-ready:
			return link.Dial(ctx, address, timeout)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func expectGone(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.Is(err, fault.ErrPeerGone) || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestRankThatCannotDialAcceptsItsPeersCall(t *testing.T) {
	ranks := startRanks(t, "ab", progress.UntimedWaits, dialWith(failing(syscall.EADDRNOTAVAIL), nil))
	pass(ranks[0], ranks[1], eagerSize, 0)
}

var noRoute = "rank 1 cannot be reached: " + syscall.EHOSTUNREACH.Error() + "; a firewall may be the cause"

func TestPeerWithNoRouteIsNamedWithTheCause(t *testing.T) {
	r := startRanks(t, "ab", progress.UntimedWaits, dialWith(failing(syscall.EHOSTUNREACH), after(nil)))[0]
	for _, err := range []error{r.send(eagerSize, 1, 0), r.recv(eagerSize, 1, 0), r.send(largeSize, 1, 0)} {
		expectGone(t, err, noRoute)
	}
}

func TestWildcardNamesARankWithNoRoute(t *testing.T) {
	r := startRanks(t, "abc", progress.UntimedWaits, dialWith(failing(syscall.EHOSTUNREACH), after(nil), after(nil)))[0]
	expectGone(t, r.recv(eagerSize, engine.AnySource, 0), noRoute)
}

func TestRankThatWasGivenUpIsNotToldThatItsPeerHasLeft(t *testing.T) {
	for _, failure := range []error{syscall.EHOSTUNREACH, syscall.ECONNREFUSED} {
		givenUp := make(chan struct{})
		ranks := startRanks(t, "ab", progress.UntimedWaits, dialWith(failing(failure), after(givenUp)))
		if err := ranks[0].send(eagerSize, 1, 0); !errors.Is(err, fault.ErrPeerGone) {
			t.Fatalf("got %v", err)
		}
		close(givenUp)
		expectGone(t, ranks[1].send(eagerSize, 0, 0), "rank 0 has given this rank up as out of reach: look for a firewall or a fault in the network")
	}
}

// A proxy or a tunnel with nothing behind it accepts each connection, and then hangs up.
func TestCallFailsWhenEveryHandshakeIsCutShort(t *testing.T) {
	var mended atomic.Bool
	proxy := func(ctx context.Context, address string, _ time.Duration) (net.Conn, error) {
		if mended.Load() {
			return link.Dial(ctx, address, never)
		}
		near, far := net.Pipe()
		return near, far.Close()
	}
	r := startRanks(t, "ab", progress.UntimedWaits, dialWith(proxy, after(nil)), func(c *engine.Config) { c.LinkTimeout = 100 * time.Millisecond })[0]
	if err := r.send(eagerSize, 1, 0); err == nil || !strings.Contains(err.Error(), "rank 0 has had no link to rank 1 for 100ms: its connections end during the handshake") {
		t.Errorf("got %v", err)
	}
	mended.Store(true)
	r.until(r.LinkTo(1).Up)
	check(t, r.send(eagerSize, 1, 0))
}

// The socket goroutine's wait ends after a second in any case, which would only make
// Close slow. So this waits often enough for those seconds to add up to a hang.
func TestCloseInterruptsPoller(t *testing.T) {
	ranks := startRanks(t, "ab", progress.UntimedWaits)
	r := ranks[0]
	r.locked(r.Engine.RetainLocked) // keeps the poller open
	defer r.locked(r.Engine.ReleaseLocked)
	check(t, r.Close())
	for range 1000 {
		r.Engine.Network.Poller.Wait(never)
	}
}
