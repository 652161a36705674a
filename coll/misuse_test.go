package coll_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func ints(n int) []int { return make([]int, n) }

// mistakes are for rank 1 of 3, with the text that the error must have.
func mistakes(ctx context.Context, c *comm.Comm) map[string][]func() error {
	b, sum := ints(12), coll.Sum[int]
	type hidden struct{ name string }
	type node struct{ Next *node }
	cycle := new(node)
	cycle.Next = cycle
	return map[string][]func() error{
		"root -1 is not a rank": {
			func() error { return coll.Bcast(ctx, c, b, -1) },
			func() error { return comm.WaitAll(ctx, coll.Ibcast(c, b, -1)) },
		},
		"destination 3 is not a rank": {func() error { return errorOf(coll.Exchange(ctx, c, map[int][]int{0: b, 3: b})) }},
		"the function is nil":         {func() error { return comm.WaitAll(ctx, coll.Start(c, nil)) }},
		"use coll.Start with coll.": {
			func() error { return comm.WaitAll(ctx, coll.Ibcast(c, []string{"a"}, 0)) },
			func() error { return comm.WaitAll(ctx, coll.Iallreduce(c, []string{"a"}, []string{"b"}, coll.Min)) },
			func() error { return comm.WaitAll(ctx, coll.Ireduce(c, []string{"a"}, []string{"b"}, coll.Min, 1)) },
			func() error {
				return comm.WaitAll(ctx, coll.IreduceScatter(c, []string{"a"}, make([]string, 3), coll.Min))
			},
			func() error { return comm.WaitAll(ctx, coll.Iallgather(c, make([]string, 3), []string{"a"})) },
			func() error { return comm.WaitAll(ctx, coll.Ialltoall(c, make([]string, 3), make([]string, 3))) },
		},
		"use the communicator that the function is given": {
			func() error {
				return comm.WaitAll(ctx, coll.Start(c, func(ctx context.Context, _ *comm.Comm) error { return coll.Barrier(ctx, c) }))
			},
			func() error {
				return comm.WaitAll(ctx, coll.Start(c, func(ctx context.Context, inner *comm.Comm) error {
					return comm.WaitAll(ctx, coll.Start(inner, func(ctx context.Context, _ *comm.Comm) error {
						_, _, err := comm.WaitAny(ctx, coll.Ibarrier(c))
						return err
					}))
				}))
			},
		},
		"root 3 is not a rank": {
			func() error { return coll.Reduce(ctx, c, b, b, sum, 3) },
			func() error { return comm.WaitAll(ctx, coll.Ireduce(c, b, b, sum, 3)) },
			func() error { return coll.Gatherv(ctx, c, nil, b, 3) },
			func() error { return errorOf(coll.ScatterValue(ctx, c, b[:3], 3)) },
		},
		"root AnySource is not a rank": {func() error { return coll.Scatter(ctx, c, b, nil, comm.AnySource) }},
		"the operator is nil": {
			func() error { return coll.Allreduce(ctx, c, b, b, nil) },
			func() error { return comm.WaitAll(ctx, coll.Ireduce(c, b, b, nil, 0)) },
			func() error { return comm.WaitAll(ctx, coll.IreduceScatter(c, ints(4), b, nil)) },
			func() error { return comm.WaitAll(ctx, coll.Iallreduce(c, b, b, coll.NewSliceOp[int](nil, true))) },
			func() error { return errorOf(coll.ScanValue(ctx, c, 1, coll.NewOp[int](nil, true))) },
		},
		"len(dst) is 2 and len(src) is 3": {
			func() error { return coll.Allreduce(ctx, c, ints(2), ints(3), sum) },
			func() error { return comm.WaitAll(ctx, coll.Iallreduce(c, ints(2), ints(3), sum)) },
			func() error { return coll.Reduce(ctx, c, ints(2), ints(3), sum, 1) },
			func() error { return coll.Exscan(ctx, c, ints(2), ints(3), sum) },
			func() error { return coll.Alltoall(ctx, c, ints(2), ints(3)) },
			func() error { return comm.WaitAll(ctx, coll.Ialltoall(c, ints(2), ints(3))) },
			func() error { return comm.WaitAll(ctx, coll.Ireduce(c, ints(2), ints(3), sum, 1)) },
		},
		"len(dst) is 5; it must be 6": {
			func() error { return coll.Gather(ctx, c, ints(5), ints(2), 1) },
			func() error { return coll.Allgather(ctx, c, ints(5), ints(2)) },
			func() error { return comm.WaitAll(ctx, coll.Iallgather(c, ints(5), ints(2))) },
		},
		"len(src) is 7; it must be 6": {
			func() error { return coll.Scatter(ctx, c, ints(2), ints(7), 1) },
			func() error { return coll.ReduceScatter(ctx, c, ints(2), ints(7), sum) },
			func() error { return comm.WaitAll(ctx, coll.IreduceScatter(c, ints(2), ints(7), sum)) },
		},
		"3 ranks cannot share equally": {
			func() error { return coll.Alltoall(ctx, c, ints(4), ints(4)) },
			func() error { return comm.WaitAll(ctx, coll.Ialltoall(c, ints(4), ints(4))) },
		},
		"is 2; it must be 3, one for each rank": {
			func() error { return coll.Gatherv(ctx, c, make([][]int, 2), nil, 1) },
			func() error { return coll.Scatterv(ctx, c, nil, make([][]int, 2), 1) },
			func() error { return coll.ReduceScatterv(ctx, c, nil, make([][]int, 2), sum) },
			func() error { return coll.Alltoallv(ctx, c, make([][]int, 3), make([][]int, 2)) },
			func() error { return coll.Alltoallv(ctx, c, make([][]int, 2), make([][]int, 3)) },
			func() error { return errorOf(coll.ScatterValue(ctx, c, ints(2), 1)) },
			func() error { return errorOf(coll.AlltoallValue(ctx, c, ints(2))) },
		},
		"but this rank's own part has 12": {func() error { return coll.Allgatherv(ctx, c, make([][]int, 3), b) }},
		"overlap": {
			func() error { return coll.Allreduce(ctx, c, b[1:5], b[:4], sum) },
			func() error { return comm.WaitAll(ctx, coll.Iallreduce(c, b[1:5], b[:4], sum)) },
			func() error { return coll.ReduceScatterv(ctx, c, b[:2], [][]int{b[1:4], b[:2], nil}, sum) },
			func() error { return coll.Scan(ctx, c, b[:4], b[3:7], sum) },
			func() error { return coll.Alltoall(ctx, c, b[:6], b[2:8]) },
			func() error { return coll.Allgather(ctx, c, b, b[:4]) },
			func() error { return coll.Gather(ctx, c, b, b[5:9], 1) },
			func() error { return coll.Scatter(ctx, c, b[8:], b, 1) },
			func() error { return coll.ReduceScatter(ctx, c, b[1:5], b, sum) },
			func() error { return coll.ReduceScatter(ctx, c, b[:2], b[1:7], sum) },
			func() error { return comm.WaitAll(ctx, coll.Ireduce(c, b[1:5], b[:4], sum, 1)) },
			func() error { return comm.WaitAll(ctx, coll.IreduceScatter(c, b[1:5], b, sum)) },
			func() error { return comm.WaitAll(ctx, coll.Iallgather(c, b, b[:4])) },
			func() error { return comm.WaitAll(ctx, coll.Ialltoall(c, b[:6], b[2:8])) },
			func() error { return coll.Allgatherv(ctx, c, [][]int{b[4:8], nil, b[:5]}, nil) },
			func() error { return coll.Gatherv(ctx, c, [][]int{b[:4], b[4:6], nil}, b[1:3], 1) },
			func() error { return coll.Scatterv(ctx, c, b[:2], [][]int{b[:4], b[4:6], nil}, 1) },
			func() error { return coll.Alltoallv(ctx, c, [][]int{b[:2], nil, b[2:4]}, [][]int{b[2:4], nil, b[:2]}) },
			func() error { return coll.Alltoallv(ctx, c, [][]int{b[:2], nil, nil}, [][]int{b[:2], nil, b[:2]}) },
		},
		"string holds pointers, so it cannot travel as bytes: use coll.BcastValue": {
			func() error { return coll.Bcast(ctx, c, []string{"a"}, 0) },
		},
		"use coll.AlltoallValue": {func() error { return coll.Alltoallv(ctx, c, make([][]*int, 3), make([][]*int, 3)) }},
		"chan int":               {func() error { return errorOf(coll.BcastValue(ctx, c, make(chan int), 0)) }},
		"unexported":             {func() error { return errorOf(coll.AllgatherValue(ctx, c, hidden{"a"})) }},
		"cycle": {
			func() error { return errorOf(coll.BcastValue(ctx, c, cycle, 1)) },
			func() error { return errorOf(coll.GatherValue(ctx, c, cycle, 0)) },
			func() error { return errorOf(coll.Exchange(ctx, c, map[int][]*node{2: {cycle}})) },
			func() error { return errorOf(coll.AllgatherValue(ctx, c, cycle)) },
			func() error { return errorOf(coll.ScatterValue(ctx, c, []*node{nil, nil, cycle}, 1)) },
			func() error { return errorOf(coll.AlltoallValue(ctx, c, []*node{cycle, nil, nil})) },
			func() error {
				return errorOf(coll.AllreduceValue(ctx, c, cycle, coll.NewOp(func(a, _ *node) *node { return a }, true)))
			},
		},
	}
}

func TestMistakeOnOneRankBreaksTheCommunicator(t *testing.T) {
	for text, calls := range mistakes(t.Context(), nil) {
		for i := range calls {
			layout := []string{"AAA", "AAB", "ABC"}[(i+len(text))%3]
			conformance.Job{Layout: layout}.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
				if c.Rank() != 1 {
					// A receive, since a barrier might show up as a disagreement first.
					return wantError(errorOf(comm.Recv(ctx, c, ints(1), 1, 0)), comm.ErrAborted, "rank 1", text)
				}
				err := mistakes(ctx, c)[text][i]()
				if op, ok := errors.AsType[*comm.OpError](err); !ok || op.Rank != 1 {
					return fmt.Errorf("%s, call %d: got %#v, want an OpError of rank 1", text, i, err)
				}
				return errors.Join(wantError(err, comm.ErrInvalid, text), wantError(coll.Barrier(ctx, c), comm.ErrAborted, text))
			}))
		}
	}
}

func TestPeersInTheCallHearOfAMistake(t *testing.T) {
	for _, layout := range mismatchLayouts {
		conformance.Job{Layout: layout}.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 1 {
				return wantError(coll.Allreduce(ctx, c, nil, ints(3), coll.Sum), comm.ErrInvalid)
			}
			return wantError(coll.Allreduce(ctx, c, ints(3), ints(3), coll.Sum), comm.ErrAborted, "rank 1", "len(dst) is 0")
		}))
	}
}

func TestNilAndClosedCommunicators(t *testing.T) {
	conformance.Job{Layout: "AA"}.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
		err := c.Close()
		for _, kind := range slices.Concat(conformance.SliceKinds, conformance.ValueKinds) {
			err = errors.Join(err, wantError(trial(kind, 1, 0, "").make(ctx, c), comm.ErrClosed))
		}
		return errors.Join(err,
			wantError(coll.Barrier(ctx, nil), comm.ErrInvalid, "nil"),
			wantError(comm.WaitAll(ctx, coll.Ibarrier(nil)), comm.ErrInvalid, "coll.Ibarrier", "nil"),
			wantError(comm.WaitAll(ctx, coll.Ibcast(nil, ints(1), 0)), comm.ErrInvalid, "nil"),
			wantError(comm.WaitAll(ctx, coll.Iallreduce(nil, ints(1), ints(1), coll.Sum)), comm.ErrInvalid, "nil"),
			wantError(comm.WaitAll(ctx, coll.Ireduce(nil, ints(1), ints(1), coll.Sum, 0)), comm.ErrInvalid, "coll.Ireduce", "nil"),
			wantError(comm.WaitAll(ctx, coll.IreduceScatter(nil, ints(1), ints(1), coll.Sum)), comm.ErrInvalid, "coll.IreduceScatter", "nil"),
			wantError(comm.WaitAll(ctx, coll.Iallgather(nil, ints(1), ints(1))), comm.ErrInvalid, "coll.Iallgather", "nil"),
			wantError(comm.WaitAll(ctx, coll.Ialltoall(nil, ints(1), ints(1))), comm.ErrInvalid, "coll.Ialltoall", "nil"),
			wantError(comm.WaitAll(ctx, coll.Start(nil, coll.Barrier)), comm.ErrInvalid, "nil"),
			wantError(errorOf(coll.Exchange[int](ctx, nil, nil)), comm.ErrInvalid, "nil"),
			wantError(coll.Alltoall(ctx, nil, ints(1), ints(1)), comm.ErrInvalid, "nil"),
			wantError(errorOf(coll.GatherValue(ctx, nil, "a", 0)), comm.ErrInvalid, "nil"))
	}))
}

func TestTwoCollectivesAtOnce(t *testing.T) {
	for _, layout := range []string{"AA", "AB"} {
		conformance.Job{Layout: layout}.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 1 { // it never enters, so the first call is still in progress
				return wantError(errorOf(comm.Recv(ctx, c, ints(1), 0, 0)), comm.ErrAborted, "another goroutine")
			}
			results := make(chan error)
			for range 2 {
				go func() { results <- coll.Barrier(ctx, c) }()
			}
			both := errors.Join(<-results, <-results)
			return errors.Join(wantError(both, comm.ErrInvalid, "another goroutine is in Barrier()"), wantError(both, comm.ErrAborted))
		}))
	}
}

func TestCollectivesOnDifferentCommunicatorsRunAtOnce(t *testing.T) {
	for _, layout := range []string{"AAA", "AABB"} {
		conformance.Job{Layout: layout}.Test(t, func(ctx context.Context, world *comm.Comm) error {
			results := make([]error, 4)
			var running sync.WaitGroup
			for i := range results {
				c, err := world.Split(ctx, 0, (world.Rank()+i)%world.Size())
				if err != nil {
					return err
				}
				running.Go(func() {
					trials := conformance.Sample(conformance.Suite(c.Size()), 10*jobtest.Thinning(), uint64(i))
					if results[i] = conformance.Run(ctx, c, trials...); results[i] != nil {
						c.Abort(results[i])
					}
				})
			}
			running.Wait()
			return errors.Join(results...)
		})
	}
}

func TestCancellingBreaksOnlyThatCommunicator(t *testing.T) {
	for _, layout := range []string{"AAA", "AAB", "ABC"} {
		for _, kind := range []conformance.Kind{conformance.Barrier, conformance.Allreduce, conformance.Allgatherv, conformance.Alltoall, conformance.AllreduceValue} {
			conformance.Job{Layout: layout}.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
				call := conformance.Trial{Kind: kind, Operand: conformance.AnyOrder, Count: 2000, Alloc: conformance.Even}
				switch c.Rank() {
				case 0:
					soon, cancel := context.WithTimeout(ctx, time.Millisecond)
					defer cancel()
					return errors.Join(wantError(conformance.Run(soon, c, call), context.DeadlineExceeded), wantError(coll.Barrier(ctx, c), comm.ErrAborted))
				case 1:
					return wantError(conformance.Run(ctx, c, call), comm.ErrAborted, "rank 0")
				default: // it never enters, so the call cannot finish
					return wantError(errorOf(comm.Recv(ctx, c, ints(1), 0, 0)), comm.ErrAborted, "rank 0", "deadline exceeded")
				}
			}))
		}
	}
}

func TestPanickingOperatorBreaksTheCommunicator(t *testing.T) {
	for _, layout := range []string{"AAA", "AAB", "AB"} {
		for name, reduce := range map[string]rankFunc{
			"small": func(ctx context.Context, c *comm.Comm) error {
				return coll.Allreduce(ctx, c, ints(1), ints(1), panicsOnRank0[int](c))
			},
			"large": func(ctx context.Context, c *comm.Comm) error {
				return coll.Allreduce(ctx, c, ints(5000), ints(5000), panicsOnRank0[int](c))
			},
			"encoded": func(ctx context.Context, c *comm.Comm) error {
				return errorOf(coll.AllreduceValue(ctx, c, "a", panicsOnRank0[string](c)))
			},
		} {
			t.Run(layout+"/"+name, func(t *testing.T) {
				conformance.Job{Layout: layout}.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
					var err error
					panicked := func() (v any) {
						defer func() { v = recover() }()
						err = reduce(ctx, c)
						return nil
					}()
					if (panicked == "boom") != (c.Rank() == 0) {
						return fmt.Errorf("recovered %v, with error %v", panicked, err)
					}
					if err == nil { // it had all that it needed
						err = coll.Barrier(ctx, c)
					}
					return wantError(err, comm.ErrAborted, "panicked")
				}))
			})
		}
	}
}

func panicsOnRank0[T any](c *comm.Comm) coll.Op[T] {
	return coll.NewOp(func(a, _ T) T {
		if c.Rank() == 0 {
			panic("boom")
		}
		return a
	}, true)
}

func TestErrorsKeepADeepCommunicatorsNameShort(t *testing.T) {
	conformance.Job{Layout: "A"}.Test(t, func(ctx context.Context, c *comm.Comm) (err error) {
		for depth := 0; err == nil && depth < 200; depth++ {
			c, err = c.Dup(ctx)
		}
		if err != nil {
			return err
		}
		if err = coll.Bcast(ctx, c, ints(1), 1); len(fmt.Sprint(err)) > 250 {
			return fmt.Errorf("the error is too long: %v", err)
		}
		return wantError(err, comm.ErrInvalid, "...", ".dup.dup")
	})
}

func TestARowAndAColumnDifferInName(t *testing.T) {
	conformance.Job{Layout: "A"}.Test(t, func(ctx context.Context, c *comm.Comm) error {
		split := func(ctx context.Context) (*comm.Comm, error) { return c.Split(ctx, 0, 0) }
		for _, next := range []struct {
			derive func(context.Context) (*comm.Comm, error)
			name   string
		}{{split, "world.split(0)"}, {c.Dup, "world.dup"}, {split, "world.split2(0)"}, {c.Dup, "world.dup2"}} {
			derived, err := next.derive(ctx)
			if err == nil {
				err = wantError(coll.Bcast(ctx, derived, ints(1), 1), comm.ErrInvalid, next.name+",")
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
