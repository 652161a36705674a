package spmd_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/spmd"
)

func TestEachFurtherMapWorksOnAShrunkCommunicator(t *testing.T) {
	errs := commtest.Try(t, "AABBCC", func(ctx context.Context, world *comm.Comm) error {
		for c := world; c.Size() > 2; {
			results, err := spmd.Pool[int, int]{Retries: 1}.Map(ctx, c, upTo(20), func(_ context.Context, task int) (int, error) {
				if c.Rank() == 1 {
					commtest.Kill(world)
				}
				return -task, nil
			})
			if err != nil {
				return err
			}
			for i, r := range results {
				if r.Err != nil || r.Value != -i {
					t.Errorf("on %d ranks, task %d gave %+v", c.Size(), i, r)
				}
			}
			if c, err = c.Shrink(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if dead := killed(t, errs); !slices.Equal(dead, []int{1, 2, 3, 4}) {
		t.Errorf("ranks %v died", dead)
	}
}

func TestARankThatShrinksAfterMapFailsNoneThatIsStillInIt(t *testing.T) {
	first, cancel := context.WithCancel(t.Context())
	defer cancel()
	commtest.RunHosts(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		own := []context.Context{first, ctx}[c.Rank()]
		_, err := spmd.Pool[int, int]{Retries: 1}.Map(own, c, upTo(1), func(context.Context, int) (int, error) {
			cancel()
			return 0, errorOf(comm.Probe(ctx, c, 0, 0)) // until rank 0 shrinks c
		})
		if _, ok := errors.AsType[*spmd.Failure](err); !ok || !errors.Is(err, context.Canceled) {
			t.Errorf("rank %d got %v", c.Rank(), err)
		}
		return errorOf(c.Shrink(ctx))
	})
}
