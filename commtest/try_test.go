package commtest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

var layouts = []string{"AAAA", "ABAB", "AABB", "ABCD"}

// onlyKilled requires that the victim was killed, and that every other rank returned nil.
func onlyKilled(t *testing.T, errs []error, victim int) {
	t.Helper()
	for rank, err := range errs {
		killed := errors.Is(err, comm.ErrClosed) && strings.Contains(err.Error(), "killed")
		if killed != (rank == victim) || !killed && err != nil {
			t.Errorf("rank %d ended with %v", rank, err)
		}
	}
}

// died is nil if err tells of that rank's death.
func died(err error, rank int) error {
	if !errors.Is(err, comm.ErrPeerGone) || !strings.Contains(err.Error(), fmt.Sprintf("rank %d has died", rank)) {
		return fmt.Errorf("got %v, want the death of rank %d", err, rank)
	}
	return nil
}

// greet has every rank hear from every other, so that all links are up.
func greet(ctx context.Context, c *comm.Comm) (err error) {
	for step := 1; step < c.Size() && err == nil; step++ {
		_, err = comm.Sendrecv(ctx, c, []int{0}, (c.Rank()+c.Size()-step)%c.Size(), []int{0}, (c.Rank()+step)%c.Size(), 9)
	}
	return err
}

func TestTryLetsEachRankEndItsOwnWay(t *testing.T) {
	errInput := errors.New("no input")
	errs := commtest.Try(t, "ABAB", func(ctx context.Context, c *comm.Comm) error {
		switch c.Rank() {
		case 1:
			return errInput
		case 2:
			panic("out of range")
		}
		for gone := 1; gone <= 2; gone++ {
			if _, _, err := comm.RecvValue[int](ctx, c, gone, 0); !errors.Is(err, comm.ErrPeerGone) || errors.Is(err, comm.ErrAborted) {
				return fmt.Errorf("from rank %d: %v", gone, err)
			}
		}
		_, err := comm.Sendrecv(ctx, c, []int{0}, 3-c.Rank(), []int{0}, 3-c.Rank(), 0)
		return err
	})
	if errs[0] != nil || errs[1] != errInput || !strings.HasPrefix(fmt.Sprint(errs[2]), "panic: out of range") || errs[3] != nil {
		t.Errorf("got %q", errs)
	}
}

func TestAnAbortEndsEveryRankOfTry(t *testing.T) {
	errs := commtest.Try(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 1 {
			c.Abort(errors.New("gave up"))
		}
		<-ctx.Done()
		return context.Cause(ctx)
	})
	for rank, err := range errs {
		if !errors.Is(err, comm.ErrAborted) {
			t.Errorf("rank %d ended with %v", rank, err)
		}
	}
}

func TestAKilledRankIsSeenToDie(t *testing.T) {
	for _, layout := range layouts {
		t.Run(layout, func(t *testing.T) {
			var greeted, survivors sync.WaitGroup
			greeted.Add(4)
			survivors.Add(3)
			onlyKilled(t, commtest.Try(t, layout, func(ctx context.Context, c *comm.Comm) error {
				dup, err := c.Dup(ctx)
				err = errors.Join(err, greet(ctx, c))
				greeted.Done()
				greeted.Wait()
				if c.Rank() == 3 {
					// None of this may be heard.
					defer c.Close()
					defer c.Abort(errors.New("from the grave"))
					defer comm.SendValue(ctx, c, "from the grave", 1, 0)
					commtest.Kill(dup)
					t.Error("Kill returned")
				}
				_, _, direct := comm.RecvValue[string](ctx, c, 3, 0)
				_, _, wildcard := comm.RecvValue[string](ctx, c, comm.AnySource, 0)
				err = errors.Join(err, died(direct, 3), died(wildcard, 3), died(coll.Barrier(ctx, dup), 3))
				survivors.Done()
				survivors.Wait()
				_, among := comm.Sendrecv(ctx, c, []int{0}, (c.Rank()+2)%3, []int{0}, (c.Rank()+1)%3, 1)
				return errors.Join(err, among, ctx.Err())
			}), 3)
		})
	}
}

func TestKillEndsTransfersInBothDirections(t *testing.T) {
	const size = 1 << 20
	for round := range 24 {
		layout := []string{"AA", "AB"}[round%2]
		onlyKilled(t, commtest.Try(t, layout, func(ctx context.Context, c *comm.Comm) error {
			in, err1 := comm.Alloc[byte](c, size) // neighbors copy these directly, and help each other
			out, err2 := comm.Alloc[byte](c, size)
			if err := errors.Join(err1, err2); err != nil {
				return err
			}
			other, begun := 1-c.Rank(), make(chan struct{})
			if c.Rank() == 1 {
				go func() {
					<-begun
					commtest.Kill(c)
				}()
			}
			for turn := 0; ; turn++ {
				if turn == 1+round/2 {
					close(begun)
				}
				out[0], out[size-1] = byte(turn), byte(turn)
				_, err := comm.Sendrecv(ctx, c, in, other, out, other, 0)
				switch {
				case err != nil && c.Rank() == 0:
					return died(err, 1)
				case err != nil:
					if <-ctx.Done(); !errors.Is(err, comm.ErrClosed) {
						t.Errorf("%s: the killed rank's call gave %v", layout, err)
					}
					return nil
				case in[0] != byte(turn) || in[size-1] != byte(turn):
					t.Errorf("%s: message %d holds %d and %d", layout, turn, in[0], in[size-1])
				}
			}
		}), 1)
	}
}

// The links of a job are still being made as its ranks start.
func TestARankKilledAtOnceIsNeverSaidToHaveLeft(t *testing.T) {
	for round := range 100 {
		onlyKilled(t, commtest.Try(t, layouts[round%len(layouts)], func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 1 {
				commtest.Kill(c)
			}
			_, _, err := comm.RecvValue[int](ctx, c, 1, 0)
			if !errors.Is(err, comm.ErrPeerGone) || !strings.HasSuffix(err.Error(), "died") {
				return fmt.Errorf("got %v", err)
			}
			return nil
		}), 1)
	}
}

// TestMain looks for goroutines.
func TestKillLeavesNoDescriptor(t *testing.T) {
	jobtest.LeavesNoDescriptor(t, 5, func(t *testing.T) {
		commtest.Try(t, "ABAC", func(ctx context.Context, c *comm.Comm) error {
			_ = greet(ctx, c) // it fails where another rank is already dead
			commtest.Kill(c)
			return nil
		})
	})
}

func TestKillAndTryRefuseMisuse(t *testing.T) {
	report := failuresOf(func(t testing.TB) {
		commtest.Run(t, 2, func(_ context.Context, c *comm.Comm) error {
			commtest.Kill(c)
			return nil
		})
	})
	if !strings.Contains(report, "under commtest.Try") {
		t.Errorf("Kill under Run: the report is %q", report)
	}
	if report := failuresOf(func(t testing.TB) { commtest.Try(t, "", nil) }); !strings.Contains(report, "from 1 to") {
		t.Errorf("no ranks: the report is %q", report)
	}
}
