// Package commtest runs the ranks of a job inside go test, with no launcher:
//
//	func TestSum(t *testing.T) {
//		commtest.Run(t, 4, func(ctx context.Context, c *comm.Comm) error {
//			sum, err := coll.AllreduceValue(ctx, c, c.Rank(), coll.Sum)
//			if err == nil && sum != 6 {
//				t.Errorf("rank %d got %d", c.Rank(), sum)
//			}
//			return err
//		})
//	}
//
// Each rank is a goroutine on the same code that runs between processes, so
// the race detector and the debugger see all of them. Unlike real ranks, they
// share the program's global variables. [Try] and [Kill] are for testing what a
// program does when ranks fail or die.
//
// When ranks have waited for each other for 10 s, the test's log gets a table of what
// each is doing. Without go test -v, so does standard error. The test is left running.
//
// The race detector also reports the use of a pending request's buffer. Its
// memory is bounded: it loses track of a request once about 250 later requests
// or goroutines have come and gone, or after millions of lock operations.
package commtest

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/job/session"
)

// Run calls f on each of n ranks of one host, and returns when all have
// returned. An error, a panic or t.Fatal on one rank aborts the others and
// fails the test.
func Run(t testing.TB, n int, f func(ctx context.Context, c *comm.Comm) error) {
	t.Helper()
	if n < 1 || n > inprocess.MaxRanks {
		t.Fatalf("commtest.Run: %d ranks; want from 1 to %d", n, inprocess.MaxRanks)
		return
	}
	RunHosts(t, strings.Repeat("A", n), f)
}

// RunHosts is Run across pretended hosts, with real TCP on loopback between
// them. Layout has one letter for each rank: "AABAC" puts ranks 0, 1 and 3 on
// one host, and ranks 2 and 4 on one each.
func RunHosts(t testing.TB, layout string, f func(ctx context.Context, c *comm.Comm) error) {
	t.Helper()
	runWatched(t, f, func(config collective.Config, f rankFunc) ([]error, error) {
		err := inprocess.Run(t.Context(), []rune(layout), config, f)
		return []error{err}, err
	})
}

// Try is [RunHosts] for a test of failure. It returns each rank's error, and
// none of them fails the test or ends the other ranks: a rank that returns an
// error or panics just leaves the job. Only [comm.Comm.Abort] still ends them all.
//
// The error of a rank that was killed says so, and is [comm.ErrClosed]. A rank that
// returns nil has the error of closing its world, unless that is only for
// messages that a killed rank never took.
func Try(t testing.TB, layout string, f func(ctx context.Context, c *comm.Comm) error) []error {
	t.Helper()
	return runWatched(t, f, func(config collective.Config, f rankFunc) ([]error, error) {
		return inprocess.Try(t.Context(), []rune(layout), config, f)
	})
}

// Kill ends the rank that c belongs to, which must be running under [Try]. To
// the other ranks it is as if its process had got SIGKILL: what it had yet to
// send is lost, and the calls that need it fail with [comm.ErrPeerGone].
//
// Kill does not return: it ends the calling goroutine by [runtime.Goexit]. The
// rank's deferred functions and other goroutines still run, but its context has
// ended and its calls fail with [comm.ErrClosed], so no other rank hears from them.
func Kill(c *comm.Comm) {
	if c == nil || !inprocess.Kill((*collective.Comm)(c)) {
		panic("commtest.Kill: the communicator is not that of a rank running under commtest.Try")
	}
	runtime.Goexit()
}

type rankFunc = func(context.Context, *collective.Comm) error

// runWatched has run make a job of f, and watches it for a deadlock. Run returns
// the ranks' errors, which are passed on, and one that fails the test.
func runWatched(t testing.TB, f func(context.Context, *comm.Comm) error, run func(collective.Config, rankFunc) ([]error, error)) []error {
	t.Helper()
	config, err := session.Settings()
	if err != nil {
		t.Fatal(err)
		return nil
	}
	// Smaller buffers keep many ranks and communicators cheap on the heap.
	config.Sizes.StageSlot /= 8
	config.CheckBuffers = true

	var ranks inprocess.Watch
	watched := ranks.Over(func(ctx context.Context, world *collective.Comm) error {
		return f(job.EndingOnAbort(ctx), (*comm.Comm)(world))
	})
	stop := watch(t, &ranks)
	errs, err := run(config, watched)
	stop()
	if errors.Is(errors.Join(errs...), inprocess.ErrExited) && t.Skipped() {
		t.SkipNow()
	} else if err != nil {
		t.Fatal(err)
	}
	return errs
}
