package coll_test

import (
	"context"
	"errors"
	"io/fs"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/hierarchy"
)

func jam(context.Context, *comm.Comm) error { panic("jam") }

// untilBroken returns once c is.
func untilBroken(ctx context.Context, c *comm.Comm) { _, _ = comm.Recv(ctx, c, ints(1), c.Rank(), 0) }

func TestClosingTheWorldReturnsAFailureThatNothingWaitedFor(t *testing.T) {
	for text, forget := range map[string]func(context.Context, *comm.Comm){
		"coll.Start: panic: jam": func(ctx context.Context, c *comm.Comm) {
			coll.Start(c, jam)
			untilBroken(ctx, c)
		},
		"coll.Start: hierarchy.Share: rank 0: file does not exist": func(ctx context.Context, c *comm.Comm) { // which breaks nothing
			coll.Start(c, func(ctx context.Context, c *comm.Comm) error {
				return errorOf(hierarchy.Share(ctx, c, 1, func([]int) error { return fs.ErrNotExist }))
			})
			_ = coll.Barrier(ctx, c)
		},
		"coll.Ibcast: root 5 is not a rank": func(ctx context.Context, c *comm.Comm) {
			_, _ = coll.Start(c, func(_ context.Context, c *comm.Comm) error {
				coll.Ibcast(c, ints(1), 5)
				return nil
			}).Wait(ctx)
		},
		"coll.Start: its communicator was closed before": func(_ context.Context, c *comm.Comm) {
			coll.Start(c, func(ctx context.Context, _ *comm.Comm) error { <-ctx.Done(); return ctx.Err() })
		},
		"coll.Ibcast: root 6 is not a rank": func(_ context.Context, c *comm.Comm) { coll.Ibcast(c, ints(1), 6) },
		"coll.Iallreduce: len(dst) is 1":    func(_ context.Context, c *comm.Comm) { coll.Iallreduce(c, ints(1), ints(2), coll.Sum) },
	} {
		for _, derived := range []bool{false, true} {
			errs := commtest.Try(t, "A", func(ctx context.Context, c *comm.Comm) (err error) {
				if derived {
					if c, err = c.Dup(ctx); err != nil {
						return err
					}
					defer c.Close()
				}
				forget(ctx, c)
				return nil
			})
			if err := wantText(errs[0], text); err != nil {
				t.Errorf("derived %v: %v", derived, err)
			}
		}
	}
}

func TestClosingTheWorldDoesNotRepeatAFailure(t *testing.T) {
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		first := coll.Start(c, func(ctx context.Context, c *comm.Comm) error {
			coll.Ibcast(c, ints(1), 5)
			return coll.Barrier(ctx, c)
		})
		coll.Ibarrier(c) // it fails only because the first has
		return wantText(errorOf(first.Wait(ctx)), "root 5")
	})
}

func TestAPendingCollectiveMayBeGivenUp(t *testing.T) {
	for _, layout := range []string{"AA", "AB"} {
		tested := make(chan struct{})
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 1 {
				<-tested
				return nil
			}
			_, _, err := coll.Start(c, coll.Barrier).Test()
			close(tested)
			if _, gone := comm.Recv(ctx, c, ints(1), 1, 0); !errors.Is(gone, comm.ErrPeerGone) {
				return gone
			}
			return err
		})
	}
}

func TestADeathThatACallHasReturnedIsNotRepeated(t *testing.T) {
	errs := commtest.Try(t, "AA", func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 1 {
			commtest.Kill(c)
		}
		_, err := comm.Recv(ctx, c, ints(1), 1, 0)
		coll.Iallreduce(c, ints(3000), ints(3000), coll.Sum)
		untilBroken(ctx, c)
		return errors.Join(wantError(err, comm.ErrPeerGone), c.Close())
	})
	if err := errs[0]; err != nil {
		t.Error(err)
	}
}
