package spmd_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/spmd"
)

// Rank 1's task ignores its context, and goes on until every other rank has returned.
func TestTheEndOfRankZerosContextEndsTasksAndWaitsForNone(t *testing.T) {
	for _, layout := range []string{"AAA", "ABC", "AABB"} {
		var started atomic.Int32
		var others sync.WaitGroup
		others.Add(len(layout) - 1)
		first, cancel := context.WithCancel(t.Context())
		defer cancel()
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			own := ctx
			if c.Rank() == 0 {
				own = first
			}
			pool := spmd.Pool[int, []byte]{Done: func(i int, r spmd.Result[[]byte]) {
				t.Errorf("%s: task %d was reported with %v", layout, i, r.Err)
			}}
			results, err := pool.Map(own, c, upTo(20), func(ctx context.Context, _ int) ([]byte, error) {
				if int(started.Add(1)) == c.Size() {
					cancel()
				}
				<-ctx.Done()
				if c.Rank() == 1 {
					others.Wait()
					return make([]byte, 1<<20), nil // too long to go without a receive
				}
				return nil, ctx.Err()
			})
			if c.Rank() != 1 {
				others.Done()
			}
			if failure, ok := errors.AsType[*spmd.Failure](err); !ok || failure.Ranks[0] != 0 || !errors.Is(err, context.Canceled) {
				t.Errorf("%s: rank %d got %v", layout, c.Rank(), err)
			}
			for i, r := range results {
				if errors.Is(r.Err, context.Canceled) != (i < c.Size()) || !errors.Is(r.Err, spmd.ErrNotRun) {
					t.Errorf("%s: task %d gave %v", layout, i, r.Err)
				}
			}
			return coll.Barrier(ctx, c)
		})
	}
}

func TestRankZeroGivesUpOnAnEndingThatAWorkerDoesNotTake(t *testing.T) {
	defer func(was time.Duration) { *spmd.DismissLimit = was }(*spmd.DismissLimit)
	*spmd.DismissLimit = time.Millisecond
	first, cancel := context.WithCancel(t.Context())
	defer cancel()
	returned := make(chan struct{})
	nothingEager := func(config *collective.Config) { config.Sizes.Credits = 0 }
	job := conformance.Job{Layout: "AA", Options: []inprocess.Option{nothingEager}}
	job.Test(t, func(ctx context.Context, c *comm.Comm) error {
		own := []context.Context{first, ctx}[c.Rank()]
		_, err := spmd.Pool[int, int]{Retries: 1}.Map(own, c, upTo(1), func(context.Context, int) (int, error) {
			cancel()
			<-returned
			return 0, nil
		})
		if c.Rank() == 0 {
			close(returned)
		}
		if want := []error{context.Canceled, comm.ErrPeerGone}[c.Rank()]; !errors.Is(err, want) {
			t.Errorf("rank %d got %v, want %v", c.Rank(), err, want)
		}
		return coll.Barrier(ctx, c)
	})
}

func TestRanksAgreeOnAPoolThatIsCancelledAmidLongMessages(t *testing.T) {
	tasks := make([][]byte, 12)
	for i := range tasks {
		tasks[i] = make([]byte, 300_000)
	}
	commtest.RunHosts(t, "AABB", func(ctx context.Context, c *comm.Comm) error {
		for _, last := range []int{1, 2, 5, len(tasks)} {
			own, cancel := context.WithCancel(ctx)
			defer cancel()
			done := 0
			pool := spmd.Pool[[]byte, []byte]{Done: func(int, spmd.Result[[]byte]) {
				if done++; done == last {
					cancel()
				}
			}}
			results, err := pool.Map(own, c, tasks, func(_ context.Context, task []byte) ([]byte, error) { return task, nil })
			if _, ok := errors.AsType[*spmd.Failure](err); !ok || !errors.Is(err, context.Canceled) {
				t.Errorf("after %d results, rank %d got %v", last, c.Rank(), err)
			}
			for i, r := range results {
				if r.Err == nil {
					done--
				} else if !errors.Is(r.Err, spmd.ErrNotRun) {
					t.Errorf("after %d results, task %d gave %v", last, i, r.Err)
				}
			}
			if done != 0 {
				t.Errorf("after %d results, %d were reported and not returned", last, done)
			}
		}
		return nil
	})
}

func TestTasksEndWhenRankZeroDies(t *testing.T) {
	var started sync.WaitGroup
	started.Add(3)
	errs := commtest.Try(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		return errorOf(spmd.Pool[int, int]{}.Map(context.WithoutCancel(ctx), c, upTo(3), func(ctx context.Context, _ int) (int, error) {
			started.Done()
			if started.Wait(); c.Rank() == 0 {
				commtest.Kill(c)
			}
			<-ctx.Done()
			return 0, nil
		}))
	})
	if !errors.Is(errs[1], comm.ErrPeerGone) || !errors.Is(errs[2], comm.ErrPeerGone) {
		t.Errorf("got %v", errs)
	}
}
