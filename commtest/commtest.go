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
// share the program's global variables.
//
// The race detector also reports the use of a pending request's buffer. Its
// memory is bounded: it loses track of a request once about 250 later requests
// or goroutines have come and gone, or after millions of lock operations.
package commtest

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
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
	config, err := session.Settings()
	if err == nil {
		// Smaller buffers keep many ranks and communicators cheap on the heap.
		config.Sizes.StageSlot /= 8
		config.CheckBuffers = true
		err = inprocess.Run(t.Context(), []rune(layout), config, func(ctx context.Context, world *collective.Comm) error {
			return f(ctx, (*comm.Comm)(world))
		})
	}
	if errors.Is(err, inprocess.ErrExited) && t.Skipped() {
		t.SkipNow()
	} else if err != nil {
		t.Fatal(err)
	}
}
