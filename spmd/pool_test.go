package spmd_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/spmd"
)

func TestMain(m *testing.M) {
	*spmd.DismissLimit = time.Hour // so that no stall of the machine passes for a frozen worker
	goleak.VerifyTestMain(m)
}

// squareAll runs a pool that squares the numbers below n, calling before at the
// start of each task. It checks what holds however that goes, and returns rank
// 0's results and each rank's error.
func squareAll(t *testing.T, layout string, n, retries int, before func(c *comm.Comm, task int)) (results []spmd.Result[int], errs []error) {
	t.Helper()
	reported := map[int]spmd.Result[int]{}
	pool := spmd.Pool[int, int]{Retries: retries, Done: func(index int, r spmd.Result[int]) {
		if _, again := reported[index]; again {
			t.Errorf("task %d was reported twice", index)
		}
		reported[index] = r
	}}
	errs = commtest.Try(t, layout, func(ctx context.Context, c *comm.Comm) error {
		got, err := pool.Map(ctx, c, upTo(n), func(_ context.Context, task int) (int, error) {
			before(c, task)
			return task * task, nil
		})
		if c.Rank() == 0 {
			results = got
		} else if got != nil {
			t.Errorf("rank %d got results", c.Rank())
		}
		return err
	})
	for i, r := range results {
		if done, ok := reported[i]; ok == (r.Err == spmd.ErrNotRun) || ok && done != r || r.Err == nil && r.Value != i*i {
			t.Errorf("task %d gave %+v, and was reported as %+v", i, r, done)
		}
	}
	return results, errs
}

// failed lists the tasks that have an error.
func failed[R any](results []spmd.Result[R]) (tasks []int) {
	for i, r := range results {
		if r.Err != nil {
			tasks = append(tasks, i)
		}
	}
	return tasks
}

// killed lists the ranks that were, and requires that the rest succeeded.
func killed(t *testing.T, errs []error) (ranks []int) {
	t.Helper()
	for rank, err := range errs {
		if fmt.Sprint(err) == "the rank was killed" {
			ranks = append(ranks, rank)
		} else if err != nil {
			t.Errorf("rank %d: %v", rank, err)
		}
	}
	return ranks
}

func TestPoolFinishesWhileWorkersAndThenAHostDie(t *testing.T) {
	// Each of these dies in the first task from that number on. Ranks 4 to 7 are a host.
	diesAt := map[int]int{2: 100, 5: 250, 4: 600, 6: 600, 7: 600}
	var doomed sync.WaitGroup
	doomed.Add(len(diesAt))
	var runs atomic.Int32
	results, errs := squareAll(t, "AAAABBBB", 1000, len(diesAt), func(c *comm.Comm, task int) {
		runs.Add(1)
		if from, dies := diesAt[c.Rank()]; dies && task >= from {
			doomed.Done()
			commtest.Kill(c)
		}
		if task >= 900 {
			doomed.Wait() // or the quick ranks might leave a slow one no task to die in
		}
	})
	if dead := killed(t, errs); !slices.Equal(dead, []int{2, 4, 5, 6, 7}) || len(results) != 1000 || failed(results) != nil || runs.Load() != 1005 {
		t.Errorf("ranks %v died; %d runs gave %d results, of which %v failed", dead, runs.Load(), len(results), failed(results))
	}
}

func TestADeadlyTaskCostsOnlyItsRetries(t *testing.T) {
	for _, layout := range []string{"AAAAAA", "AAABBB", "ABCDEF"} {
		for retries := range 4 {
			deadly := []int{1, 0, 17, 49}[retries] // with no retries, rank 0 runs task 0
			results, errs := squareAll(t, layout, 50, retries, func(c *comm.Comm, task int) {
				if task == deadly {
					commtest.Kill(c)
				}
			})
			dead := killed(t, errs)
			if len(dead) != retries+1 || !slices.Equal(failed(results), []int{deadly}) {
				t.Fatalf("%s, %d retries: ranks %v died, and tasks %v failed", layout, retries, dead, failed(results))
			}
			if r := results[deadly]; !errors.Is(r.Err, comm.ErrPeerGone) || !strings.Contains(r.Err.Error(), "no retry left") || !slices.Contains(dead, r.Rank) {
				t.Errorf("%s, %d retries: ranks %v died, and the result is %+v", layout, retries, dead, r)
			}
		}
	}
}

func TestIdleRanksThatDiedUseUpNoRetries(t *testing.T) {
	for range 20 {
		var worlds [5]atomic.Pointer[comm.Comm]
		errs := commtest.Try(t, "ABBBA", func(ctx context.Context, c *comm.Comm) error {
			worlds[c.Rank()].Store(c)
			results, err := spmd.Pool[int, int]{Retries: 1}.Map(ctx, c, upTo(1), func(context.Context, int) (int, error) {
				if c.Rank() == 1 { // its whole host dies
					var kills sync.WaitGroup
					kills.Go(func() { commtest.Kill(worlds[2].Load()) })
					kills.Go(func() { commtest.Kill(worlds[3].Load()) })
					kills.Wait()
					commtest.Kill(c)
				}
				return 7, nil
			})
			if c.Rank() == 0 && results[0] != (spmd.Result[int]{Value: 7, Rank: 4}) {
				t.Errorf("got %+v", results)
			}
			return err
		})
		if dead := killed(t, errs); !slices.Equal(dead, []int{1, 2, 3}) {
			t.Errorf("ranks %v died", dead)
		}
	}
}

func TestRankZeroFinishesWhenAllTheOthersAreDead(t *testing.T) {
	var order []int
	results, errs := squareAll(t, "ABB", 6, 2, func(c *comm.Comm, task int) {
		if c.Rank() != 0 {
			commtest.Kill(c)
		}
		order = append(order, task)
	})
	if dead := killed(t, errs); len(dead) != 2 || len(results) != 6 || failed(results) != nil || !slices.Equal(order[:4], []int{2, 3, 4, 5}) {
		t.Errorf("ranks %v died; rank 0 ran %v and got %v", dead, order, results)
	}
}

func TestWorkersReturnWhenRankZeroDies(t *testing.T) {
	_, errs := squareAll(t, "AAB", 50, 0, func(c *comm.Comm, _ int) {
		if c.Rank() == 0 {
			commtest.Kill(c)
		}
	})
	for rank, err := range errs[1:] {
		if !errors.Is(err, comm.ErrPeerGone) {
			t.Errorf("rank %d got %v", rank+1, err)
		}
	}
}

func TestMapStillFailsWhenAWorkerDies(t *testing.T) {
	errs := commtest.Try(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		results, err := spmd.Map(ctx, c, upTo(50), func(context.Context, int) (int, error) {
			if c.Rank() == 2 {
				commtest.Kill(c)
			}
			return 0, nil
		})
		if results != nil {
			t.Errorf("rank %d got results", c.Rank())
		}
		return err
	})
	if !errors.Is(errs[0], comm.ErrPeerGone) || !errors.Is(errs[1], comm.ErrPeerGone) {
		t.Errorf("got %q", errs)
	}
}

func TestAPanicIsOnlyItsTasksError(t *testing.T) {
	steps := []string{"encode task", "decode task", "run", "encode result", "decode result"}
	var tasks []fragileTask
	for _, step := range steps {
		tasks = append(tasks, fragileTask{fragile(step + ": panic")}, fragileTask{"sound"})
	}
	for _, layout := range []string{"A", "AAB"} {
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			pool := spmd.Pool[fragileTask, fragileResult]{Retries: 1}
			results, err := pool.Map(ctx, c, tasks, func(_ context.Context, task fragileTask) (fragileResult, error) {
				return fragileResult(task), task.at("run")
			})
			for i, r := range results {
				text := fmt.Sprint(r.Err)
				if panicked := strings.HasPrefix(text, "panic: boom") && strings.Contains(text, "fragile.at"); panicked != (i%2 == 0) || !panicked && r.Value.fragile != "sound" {
					t.Errorf("%s: %q gave %+v", layout, tasks[i].fragile, r)
				}
			}
			return errors.Join(err, coll.Barrier(ctx, c))
		})
	}
}

func TestAPanicInDoneReachesTheCaller(t *testing.T) {
	t.Parallel()
	errs := commtest.Try(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		pool := spmd.Pool[int, int]{Done: func(int, spmd.Result[int]) { panic("disk full") }}
		_, err := pool.Map(ctx, c, upTo(9), func(context.Context, int) (int, error) { return 0, nil })
		return err
	})
	for rank, err := range errs {
		if _, told := errors.AsType[*spmd.Failure](err); told == (rank == 0) || !strings.Contains(fmt.Sprint(err), "panic: disk full") {
			t.Errorf("rank %d got %v", rank, err)
		}
	}
}

// An expiring context reaches its deadline when the test says so.
type expiring struct{ expired chan struct{} }

func (e expiring) Deadline() (time.Time, bool) { return time.Time{}, false }
func (e expiring) Done() <-chan struct{}       { return e.expired }
func (e expiring) Value(any) any               { return nil }

func (e expiring) Err() error {
	select {
	case <-e.expired:
		return context.DeadlineExceeded
	default:
		return nil
	}
}

func TestADeadlineKeepsTheResultsSoFar(t *testing.T) {
	const quick, ranks = 30, 3
	deadline := expiring{make(chan struct{})}
	var stuck atomic.Int32
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		results, err := spmd.Pool[int, int]{}.Map(deadline, c, upTo(100), func(ctx context.Context, task int) (int, error) {
			if task < quick {
				return -task, nil
			}
			if stuck.Add(1) == ranks {
				close(deadline.expired)
			}
			<-ctx.Done()
			return 0, fmt.Errorf("interrupted: %w", ctx.Err())
		})
		if _, ok := errors.AsType[*spmd.Failure](err); !ok || !errors.Is(err, context.DeadlineExceeded) || c.Rank() == 0 && len(results) != 100 {
			t.Errorf("rank %d got %d results and %v", c.Rank(), len(results), err)
		}
		for i, r := range results {
			good := r.Err == spmd.ErrNotRun && r.Rank == comm.NoRank
			if i < quick {
				good = r.Err == nil && r.Value == -i
			} else if i < quick+ranks {
				good = errors.Is(r.Err, context.DeadlineExceeded)
			}
			if !good {
				t.Errorf("task %d gave %+v", i, r)
			}
		}
		return coll.Barrier(ctx, c)
	})
}

func TestAnAbortKeepsTheResultsSoFar(t *testing.T) {
	results, errs := squareAll(t, "AB", 20, 1, func(c *comm.Comm, task int) {
		if task == 10 {
			c.Abort(errors.New("gave up"))
		}
	})
	if !errors.Is(errs[0], comm.ErrAborted) || !slices.Equal(failed(results), upTo(20)[10:]) {
		t.Errorf("got %v, and tasks %v failed", errs[0], failed(results))
	}
}

type rangeError struct{ Limit int }

func (e rangeError) Error() string { return fmt.Sprint("over ", e.Limit) }

func TestATasksErrorKeepsItsKind(t *testing.T) {
	comm.Register[rangeError]()
	// The last must not pass for the death of its rank.
	errs := []error{rangeError{7}, fmt.Errorf("input: %w", fs.ErrNotExist), comm.ErrPeerGone}
	commtest.RunHosts(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		results, err := spmd.Pool[int, int]{Retries: 1}.Map(ctx, c, upTo(3), func(_ context.Context, task int) (int, error) { return 0, errs[task] })
		if c.Rank() == 0 && (results[0].Err != errs[0] || !errors.Is(results[1].Err, fs.ErrNotExist) || results[2].Err != errs[2]) {
			t.Errorf("got %v", results)
		}
		return err
	})
}

func TestOneRanksMistakeIsAnErrorOnAll(t *testing.T) {
	same := func(_ context.Context, n int) (int, error) { return n, nil }
	check := func(want string, results []spmd.Result[int], err error) {
		if !errors.Is(err, comm.ErrInvalid) || !strings.Contains(err.Error(), want) || len(failed(results)) != len(results) {
			t.Errorf("got %v and %v, want %q", results, err, want)
		}
	}
	results, err := spmd.Pool[int, int]{}.Map(t.Context(), nil, upTo(2), same)
	check("communicator is nil", results, err)
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		results, err := spmd.Pool[int, int]{Retries: c.Rank() - 1}.Map(ctx, c, upTo(2), same)
		check("-1 retries", results, err)
		results, err = spmd.Pool[int, int]{}.Map(ctx, c, upTo(2), []func(context.Context, int) (int, error){same, nil}[c.Rank()])
		check("function is nil", results, err)
		return coll.Barrier(ctx, c)
	})
}
