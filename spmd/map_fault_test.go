package spmd_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/spmd"
)

// A fragile value, such as "decode task: panic", goes wrong in that way at that step.
type fragile string

func (f fragile) at(step string) error {
	switch how, _ := strings.CutPrefix(string(f), step+": "); how {
	case "error":
		return errors.New("boom")
	case "panic":
		panic("boom")
	case "Goexit":
		runtime.Goexit()
	}
	return nil
}

type (
	fragileTask   struct{ fragile }
	fragileResult struct{ fragile }
)

func (v fragileTask) MarshalText() ([]byte, error)   { return []byte(v.fragile), v.at("encode task") }
func (v fragileResult) MarshalText() ([]byte, error) { return []byte(v.fragile), v.at("encode result") }

func (v *fragileTask) UnmarshalText(text []byte) error {
	v.fragile = fragile(text)
	return v.at("decode task")
}

func (v *fragileResult) UnmarshalText(text []byte) error {
	v.fragile = fragile(text)
	return v.at("decode result")
}

// survive runs f as a program that outlives a panic or a Goexit would.
func survive(f func()) (returned bool, panicked any) {
	var wg sync.WaitGroup
	wg.Go(func() {
		defer func() { panicked = recover() }()
		f()
		returned = true
	})
	wg.Wait()
	return returned, panicked
}

func TestMapOutlivesABadTask(t *testing.T) {
	t.Parallel()
	var wg sync.WaitGroup // the cases mostly sleep, so they all run at once
	for _, step := range []string{"encode task", "decode task", "run", "encode result", "decode result"} {
		for _, how := range []string{"error", "panic", "Goexit"} {
			for bad := range 3 {
				name := fmt.Sprintf("%s/%s/rank %d", step, how, bad)
				wg.Go(func() { t.Run(name, func(t *testing.T) { checkBadTask(t, step, how, bad) }) })
			}
		}
	}
	wg.Wait()
}

// checkBadTask spoils the first task of rank bad.
func checkBadTask(t *testing.T, step, how string, bad int) {
	tasks := make([]fragileTask, 7)
	for i := range tasks {
		tasks[i].fragile = fragile(strings.Repeat("x", i*40_000)) // both small messages and large
	}
	tasks[bad].fragile = fragile(step + ": " + how)
	want, unwinds := "boom", bad
	if how == "Goexit" {
		want = how
	}
	if how == "error" {
		unwinds = comm.NoRank
	} else if step == "encode task" || step == "decode result" {
		unwinds = 0
	}
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		var results []spmd.Result[fragileResult]
		var err error
		returned, panicked := survive(func() {
			results, err = spmd.Map(ctx, c, tasks, func(_ context.Context, task fragileTask) (fragileResult, error) {
				return fragileResult(task), task.at("run")
			})
		})
		failure, _ := errors.AsType[*spmd.Failure](err)
		switch {
		case c.Rank() == unwinds:
			if returned || strings.HasPrefix(fmt.Sprint(panicked), "boom") != (how == "panic") {
				t.Errorf("rank %d: returned is %v, and the panic %v", c.Rank(), returned, panicked)
			}
		case unwinds == 0:
			if failure == nil || failure.Ranks[0] != 0 || !strings.Contains(err.Error(), want) {
				t.Errorf("rank %d got %v", c.Rank(), err)
			}
		case !returned || err != nil || c.Rank() == 0 && len(results) != len(tasks):
			t.Errorf("rank %d got %d results, %v and the panic %v", c.Rank(), len(results), err, panicked)
		}
		for i, r := range results {
			if i == bad && !strings.Contains(fmt.Sprint(r.Err), want) || i != bad && r.Value != fragileResult(tasks[i]) {
				t.Errorf("task %d gave %.20q, %v", i, r.Value.fragile, r.Err)
			}
		}
		return coll.Barrier(ctx, c)
	})
}

func TestMapFinishesAfterEveryOtherRankHasPanickedAndLeft(t *testing.T) {
	t.Parallel()
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) (err error) {
		defer func() { recover() }()
		results, err := spmd.Map(ctx, c, upTo(9), func(_ context.Context, n int) (int, error) {
			if c.Rank() != 0 {
				panic("boom")
			}
			return n, nil
		})
		for i, r := range results {
			if (r.Err != nil) != (i == 1 || i == 2) {
				t.Errorf("task %d: %+v", i, r)
			}
		}
		return err
	})
}

func TestMapReportsACancellationBesideAPanic(t *testing.T) {
	t.Parallel()
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		defer func() { recover() }()
		own, cancel := context.WithCancel(ctx)
		defer cancel()
		_, err := spmd.Map(own, c, upTo(50), func(context.Context, int) (int, error) {
			switch c.Rank() {
			case 1:
				panic("boom")
			case 2:
				cancel()
			}
			return 0, nil
		})
		if failure, ok := errors.AsType[*spmd.Failure](err); !ok || failure.Ranks[0] != 2 {
			t.Errorf("rank %d got %v", c.Rank(), err)
		}
		return nil
	})
}

func TestMapFailsOnAllWhenRanksDifferInTheirTypes(t *testing.T) {
	t.Parallel()
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 1 {
			_, err := spmd.Map(ctx, c, nil, func(context.Context, string) (int, error) { return 0, nil })
			if !errors.Is(err, comm.ErrMismatch) {
				t.Errorf("rank 1 got %v", err)
			}
			return coll.Barrier(ctx, c)
		}
		results, err := spmd.Map(ctx, c, upTo(2), func(context.Context, int) (int, error) { return 0, nil })
		if !errors.Is(err, comm.ErrMismatch) {
			t.Errorf("rank 0 got %v, %v", results, err)
		}
		return coll.Barrier(ctx, c)
	})
}

func TestMapFailsWhenAWorkerLeavesWithATask(t *testing.T) {
	commtest.Run(t, 3, func(ctx context.Context, c *comm.Comm) error {
		_, err := spmd.Map(ctx, c, []int{0, 1, 2, 3}, func(_ context.Context, task int) (int, error) {
			if c.Rank() == 2 {
				return task, c.Close()
			}
			return task, nil
		})
		if err == nil {
			return errors.New("Map succeeded")
		}
		return nil
	})
}

func TestAnAbortLeavesAPoolsTasksUnrun(t *testing.T) {
	commtest.Try(t, "A", func(ctx context.Context, c *comm.Comm) error {
		results, err := spmd.Pool[int, int]{}.Map(context.WithoutCancel(ctx), c, upTo(100), func(context.Context, int) (int, error) {
			c.Abort(comm.ErrInvalid)
			return 0, nil
		})
		if !errors.Is(err, comm.ErrAborted) || results[99].Err != spmd.ErrNotRun {
			t.Errorf("got %v, and for the last task %v", err, results[99].Err)
		}
		return nil
	})
}
