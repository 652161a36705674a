package coll_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/rma"
)

type rankFunc = func(context.Context, *comm.Comm) error

// wantError says what is wrong unless err is of that kind and has all the texts.
func wantError(err, kind error, texts ...string) error {
	if !errors.Is(err, kind) || slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(err.Error(), s) }) {
		return fmt.Errorf("got error %q, want %q with %q", fmt.Sprint(err), kind, texts)
	}
	return nil
}

// onDup runs f on a duplicate of the world, and then shows that the world
// still works. No rank leaves before all are done, so none is helped by that.
func onDup(f rankFunc) rankFunc {
	return func(ctx context.Context, world *comm.Comm) error {
		c, err := world.Dup(ctx)
		if err == nil {
			err = f(ctx, c)
		}
		if err != nil {
			return err
		}
		return conformance.Run(ctx, world, conformance.Trial{Kind: conformance.Allreduce, Operand: conformance.AnyOrder, Count: 3})
	}
}

// A call is one side of a disagreement, and how errors show it.
type call struct {
	text string
	make rankFunc
}

func trial(kind conformance.Kind, count, root int, text string) call {
	return call{text, func(ctx context.Context, c *comm.Comm) error {
		return conformance.Run(ctx, c, conformance.Trial{Kind: kind, Operand: conformance.AnyOrder, Count: count, Root: root})
	}}
}

func allreduce[T any](count int, op coll.Op[T], text string) call {
	return call{text, func(ctx context.Context, c *comm.Comm) error {
		buf := make([]T, count)
		return coll.Allreduce(ctx, c, buf, buf, op)
	}}
}

func allgatherValue[T any](v T, text string) call {
	return call{text, func(ctx context.Context, c *comm.Comm) error { return errorOf(coll.AllgatherValue(ctx, c, v)) }}
}

func errorOf[T any](_ T, err error) error { return err }

// disagree has one rank make another call than the rest. A trial that succeeds
// has checked its result, so an error other than ErrMismatch shows a wrong one.
func disagree(t *testing.T, job conformance.Job, odd int, most, other call) {
	t.Helper()
	failed := make([]bool, len(job.Layout))
	job.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
		mine := most
		if c.Rank() == odd {
			mine = other
		}
		err := mine.make(ctx, c)
		if failed[c.Rank()] = err != nil; err == nil {
			return nil
		}
		if err := wantError(err, comm.ErrMismatch, most.text, other.text, fmt.Sprintf("rank %d called", odd)); err != nil {
			return err
		}
		return wantError(coll.Barrier(ctx, c), comm.ErrAborted)
	}))
	if !slices.Contains(failed, true) {
		t.Errorf("on %s, no rank saw that rank %d called %s and the rest %s", job.Layout, odd, other.text, most.text)
	}
}

var mismatchLayouts = []string{"AA", "AAAA", "AB", "AABB", "ABC", "ABCDE"}

// everywhere tries a disagreement on each layout, with the odd rank first, and then elsewhere.
func everywhere(t *testing.T, most, other call) {
	t.Run(most.text+" and "+other.text, func(t *testing.T) {
		t.Parallel() // most of the time goes in waiting for a stall to be noticed
		turn := len(most.text) + len(other.text)
		for _, layout := range mismatchLayouts {
			for _, odd := range []int{0, 1 + turn%(len(layout)-1)} {
				if turn++; turn%jobtest.Thinning() == 0 {
					disagree(t, conformance.Job{Layout: layout}, odd, most, other)
				}
			}
		}
	})
}

func TestCountsDisagree(t *testing.T) {
	for _, kind := range []conformance.Kind{conformance.Allreduce, conformance.TwoLevelAllreduce, conformance.Bcast, conformance.Reduce, conformance.Scan,
		conformance.ReduceScatter, conformance.Gather, conformance.Allgather, conformance.Scatter, conformance.Iallreduce, conformance.Ibcast, conformance.Share,
		conformance.Ireduce, conformance.IreduceScatter, conformance.Iallgather} {
		for _, counts := range [][2]int{{4, 3}, {0, 1}, {2, 5000}, {5000, 2}} {
			of := func(count int) call { return trial(kind, count, 0, fmt.Sprintf("%v(%d × int64", kind, count)) }
			everywhere(t, of(counts[0]), of(counts[1]))
		}
	}
	everywhere(t, allreduce(1, coll.Sum[int64], "(1 × int64"), allreduce(40_000, coll.Sum[int64], "(40000 × int64"))
	everywhere(t, allreduce(1, coll.NewOp(func(a, _ struct{}) struct{} { return a }, true), "(1 × struct {}"),
		allreduce(2, coll.NewOp(func(a, _ struct{}) struct{} { return a }, true), "(2 × struct {}"))
}

func TestTypesAndOperatorsDisagree(t *testing.T) {
	sum := allreduce(8, coll.Sum[int64], "Allreduce(8 × int64, Sum)")
	for _, other := range []call{
		allreduce(8, coll.Sum[uint64], "Allreduce(8 × uint64, Sum)"),
		allreduce(16, coll.Sum[float32], "Allreduce(16 × float32, Sum)"),
		allreduce(8, coll.Max[int64], "Allreduce(8 × int64, Max)"),
		allreduce(8, coll.SumInOrder[int64], "Allreduce(8 × int64, SumInOrder)"),
		allreduce(8, coll.NewOp(func(a, b int64) int64 { return a + b }, false), "NewOp(non-commutative)"),
	} {
		everywhere(t, sum, other)
	}
	everywhere(t, allgatherValue("a", "AllgatherValue(string)"), allgatherValue(int64(1), "AllgatherValue(int64)"))
	everywhere(t, allgatherValue([]uint16{1}, "([]uint16)"), allgatherValue(map[int]bool{}, "(map[int]bool)"))
}

func TestCollectivesDisagree(t *testing.T) {
	all := slices.Concat(conformance.SliceKinds, conformance.ValueKinds)
	named := func(kind conformance.Kind) call { return trial(kind, 2, 0, "called "+kind.String()+"(") }
	for _, kind := range all {
		if kind != conformance.Allreduce {
			everywhere(t, named(kind), named(conformance.Allreduce))
		}
	}
	everywhere(t, named(conformance.Barrier), call{"called hierarchy.Split(", func(ctx context.Context, c *comm.Comm) error {
		return errorOf(hierarchy.Split(ctx, c))
	}})
}

// A small non-blocking call runs on a channel's board, and a large or a blocking one on the communicator's.
func TestCallsOnDifferentBoardsDisagree(t *testing.T) {
	for _, kind := range conformance.RequestKinds {
		blocking := conformance.Kind(strings.ToUpper(kind.String()[1:2]) + kind.String()[2:])
		named := func(kind conformance.Kind, count int) call { return trial(kind, count, 0, "called "+kind.String()+"(") }
		everywhere(t, named(kind, 1), named(blocking, 1))
		everywhere(t, named(blocking, 300), named(kind, 300))
	}
	alltoall := func(count int) call { return trial(conformance.Ialltoall, count, 0, "called Ialltoall(") }
	everywhere(t, alltoall(1), alltoall(300))
	everywhere(t, alltoall(300), alltoall(1))
}

// rootsDisagree has each rank name a root. One that only sends may hear of the
// disagreement as late as its next call.
func rootsDisagree(t *testing.T, kind conformance.Kind, name string, root func(rank, size int) int) {
	t.Run(kind.String()+"/"+name, func(t *testing.T) {
		t.Parallel()
		for i, layout := range mismatchLayouts {
			if jobtest.Thinning() > 1 && i != len(kind)%len(mismatchLayouts) {
				continue
			}
			conformance.Job{Layout: layout}.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
				err := trial(kind, 2, root(c.Rank(), c.Size()), "").make(ctx, c)
				if err == nil {
					err = conformance.Run(ctx, c, conformance.Trial{Kind: conformance.AlltoallValue, Operand: conformance.AnyOrder})
				}
				if err == nil && sendsOnly(kind, name) {
					return nil
				}
				return wantError(err, comm.ErrMismatch, "root ", "called "+kind.String())
			}))
		}
	})
}

// sendsOnly reports whether no rank uses another's data, so that none need notice.
func sendsOnly(kind conformance.Kind, roots string) bool {
	fromRoot := strings.Contains(strings.ToLower(kind.String()), "bcast") || strings.HasPrefix(kind.String(), "Scatter")
	return fromRoot == (roots == "all")
}

func TestRootsDisagree(t *testing.T) {
	for _, kind := range slices.Concat(conformance.SliceKinds, conformance.ValueKinds) {
		if kind.Rooted() {
			rootsDisagree(t, kind, "none", func(rank, size int) int { return (rank + 1) % size })
			rootsDisagree(t, kind, "all", func(rank, _ int) int { return rank })
		}
	}
	for _, layout := range []string{"AAAA", "AABB", "ABAB"} {
		two := func(root int) call { return trial(conformance.Reduce, 2, root, fmt.Sprintf("Sum, root %d)", root)) }
		disagree(t, conformance.Job{Layout: layout}, 3, two(0), two(3))
	}
}

func TestLengthsOfReducedPartsDisagree(t *testing.T) {
	// The totals agree, and so does each rank with itself.
	of := func(first, last int) call {
		return call{"ReduceScatterv(int in parts whose lengths hash to ", func(ctx context.Context, c *comm.Comm) error {
			parts := make([][]int, c.Size())
			parts[0], parts[c.Size()-1] = ints(first), ints(last)
			return coll.ReduceScatterv(ctx, c, ints(len(parts[c.Rank()])), parts, coll.Sum)
		}}
	}
	everywhere(t, of(2, 3), of(3, 2))
}

func TestElementsOfExchangesAndWindowsDisagree(t *testing.T) {
	everywhere(t,
		call{"Exchange(int32)", func(ctx context.Context, c *comm.Comm) error { return errorOf(coll.Exchange[int32](ctx, c, nil)) }},
		call{"Exchange(string)", func(ctx context.Context, c *comm.Comm) error { return errorOf(coll.Exchange[string](ctx, c, nil)) }})
	everywhere(t,
		call{"rma.New(int32)", func(ctx context.Context, c *comm.Comm) error { return errorOf(rma.New[int32](ctx, c, 1)) }},
		call{"rma.New(float32)", func(ctx context.Context, c *comm.Comm) error { return errorOf(rma.New[float32](ctx, c, 1)) }})
}

func TestUnevenLengthsDisagree(t *testing.T) {
	parts := func(c *comm.Comm, n int) [][]int32 {
		all := make([][]int32, c.Size())
		for i := range all {
			all[i] = make([]int32, n)
		}
		return all
	}
	segment := conformance.SmallSizes.StageSlot // in elements
	for _, lengths := range [][2]int{{3, 2}, {2, 3}, {0, 1}, {1, 0}, {2, 3000}, {3000, 2}, {segment, 2 * segment}, {2 * segment, segment}} {
		// Rank 1 has its own idea of the lengths.
		for name, f := range map[string]func(context.Context, *comm.Comm, int) error{
			"Gatherv": func(ctx context.Context, c *comm.Comm, n int) error {
				return coll.Gatherv(ctx, c, parts(c, n), make([]int32, n), 0)
			},
			"Scatterv": func(ctx context.Context, c *comm.Comm, n int) error {
				return coll.Scatterv(ctx, c, make([]int32, n), parts(c, n), 0)
			},
			"Allgatherv": func(ctx context.Context, c *comm.Comm, n int) error {
				return coll.Allgatherv(ctx, c, parts(c, n), make([]int32, n))
			},
			"Alltoallv": func(ctx context.Context, c *comm.Comm, n int) error {
				return coll.Alltoallv(ctx, c, parts(c, n), parts(c, n))
			},
		} {
			of := func(n int) call {
				return call{fmt.Sprintf(" %d × int32", n), func(ctx context.Context, c *comm.Comm) error { return f(ctx, c, n) }}
			}
			t.Run(fmt.Sprint(name, lengths), func(t *testing.T) {
				for _, layout := range []string{"AAA", "ABA", "AABB", "ABC", "ABCDE"} {
					disagree(t, conformance.Job{Layout: layout}, 1, of(lengths[0]), of(lengths[1]))
				}
			})
		}
	}
}

// The ranks that pass such a part on know nothing of its length, or know better than its receiver.
func TestLengthOfOneRelayedPartDisagrees(t *testing.T) {
	const from, to = 1, 4
	for _, job := range []conformance.Job{{Layout: "ABCDEF", Forced: "binomial"}, {Layout: "AABCCB"}} {
		for _, lengths := range [][2]int{{3, 2}, {0, 1}, {2, 3000}, {3000, 2}, {3000, 3001}} {
			for name, f := range map[string]func(ctx context.Context, c *comm.Comm, dst, src [][]int32) error{
				"Gatherv": func(ctx context.Context, c *comm.Comm, dst, src [][]int32) error {
					return coll.Gatherv(ctx, c, dst, src[to], to)
				},
				"Scatterv": func(ctx context.Context, c *comm.Comm, dst, src [][]int32) error {
					return coll.Scatterv(ctx, c, dst[from], src, from)
				},
				"Allgatherv": func(ctx context.Context, c *comm.Comm, dst, src [][]int32) error {
					return coll.Allgatherv(ctx, c, dst, src[to])
				},
				"Alltoallv": coll.Alltoallv[int32],
			} {
				job.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
					dst, src := make([][]int32, c.Size()), make([][]int32, c.Size())
					for rank := range dst {
						dst[rank], src[rank] = make([]int32, lengths[0]), make([]int32, lengths[0])
					}
					if c.Rank() == to {
						dst[from] = make([]int32, lengths[1])
					}
					err := f(ctx, c, dst, src)
					if err == nil && c.Rank() != to {
						return nil
					}
					return wantError(err, comm.ErrMismatch, name,
						fmt.Sprintf("sending %d × int32", lengths[0]), fmt.Sprintf("expecting %d × int32 from rank %d", lengths[1], from))
				}))
			}
		}
	}
}

func TestForcedAlgorithmsDisagree(t *testing.T) {
	ring, err := choose.Parse("ring")
	if err != nil {
		t.Fatal(err)
	}
	onRank1 := func(config *collective.Config) {
		if config.Rank == 1 {
			config.Forced = ring
		}
	}
	for _, layout := range mismatchLayouts {
		conformance.Job{Layout: layout, Options: []inprocess.Option{onRank1}}.Test(t, func(ctx context.Context, c *comm.Comm) error {
			return wantError(errorOf(coll.AllreduceValue(ctx, c, 1, coll.Sum)), comm.ErrMismatch, job.EnvAlgorithm, "rank 1 called")
		})
	}
}

func TestMismatchReadsAsASideBySide(t *testing.T) {
	conformance.Job{Layout: "AA"}.Test(t, func(ctx context.Context, c *comm.Comm) error {
		if err := coll.Barrier(ctx, c); err != nil {
			return err
		}
		buf := make([]float64, 1024-24*c.Rank())
		err := coll.Allreduce(ctx, c, buf, buf, coll.Sum)
		return wantError(err, comm.ErrMismatch, `coll.Allreduce: ranks disagree at collective 2 of world:
  rank 0 called Allreduce(1024 × float64, Sum)
  rank 1 called Allreduce(1000 × float64, Sum)`)
	})
}

// Two roots read nothing of each other, and take different numbers of steps.
func TestUnnoticedDisagreementCannotCorruptALaterCall(t *testing.T) {
	for _, counts := range [][2]int{{12, 1100}, {1100, 12}, {12, 200}} {
		conformance.Job{Layout: "AA", Sizes: engine.DefaultSizes}.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
			err := trial(conformance.Bcast, counts[c.Rank()], c.Rank(), "").make(ctx, c)
			for root := 0; err == nil && root < c.Size(); root++ {
				err = trial(conformance.Bcast, 5000, root, "").make(ctx, c)
			}
			if err == nil { // every result was right
				return nil
			}
			return wantError(err, comm.ErrMismatch)
		}))
	}
}
