package coll_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/half"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// foreignHalf stands for another module's type.
type foreignHalf uint16

func (h foreignHalf) Float32() float32 { return half.Float16(h).Float32() }

func TestAnyTypeOfHalfIsReducedAsAFloat(t *testing.T) {
	of := func(x float32) foreignHalf { return foreignHalf(half.ToFloat16(x)) }
	for _, hosts := range []string{"AA", "AB"} {
		commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
			mine := of([]float32{-2, 3}[c.Rank()])
			for i, op := range []coll.Op[foreignHalf]{coll.Sum[foreignHalf], coll.Prod[foreignHalf], coll.Min[foreignHalf], coll.Max[foreignHalf]} {
				slice, want := []foreignHalf{mine}, []float32{1, -6, -2, 3}[i]
				value, err := coll.AllreduceValue(ctx, c, mine, op)
				if err := cmp.Or(err, coll.Allreduce(ctx, c, slice, slice, op)); err != nil || value != of(want) || slice[0] != value {
					return fmt.Errorf("got %g and %g, want %g: %v", value.Float32(), slice[0].Float32(), want, err)
				}
			}
			for want, op := range []coll.Op[coll.Loc[foreignHalf]]{coll.MinLoc[foreignHalf], coll.MaxLoc[foreignHalf]} {
				if got, err := coll.AllreduceValue(ctx, c, coll.Loc[foreignHalf]{Value: mine, Index: c.Rank()}, op); err != nil || got.Index != want {
					return fmt.Errorf("got %v, want index %d: %v", got, want, err)
				}
			}
			return nil
		})
	}
}

// everyReduction has each rank give the operands that operand names, in every kind of
// reduction. Each result must be that of a loop in float32, rounded once.
func everyReduction[T interface {
	comparable
	Float32() float32
}](round func(float32) T, op coll.Op[T], model func(a, b float32) float32, count int, operand func(rank, i int) float32) rankFunc {
	const period = 1021 // after which the operands repeat
	return func(ctx context.Context, c *comm.Comm) error {
		rank, last := c.Rank(), c.Size()-1
		blocks, dst := make([]T, count*c.Size()), make([]T, count)
		for i := range blocks {
			blocks[i] = round(operand(rank, i%period))
		}
		wanted := make([][period]T, c.Size()) // by the last rank in the result
		for i := range period {
			exact := operand(0, i)
			wanted[0][i] = round(exact)
			for other := 1; other <= last; other++ {
				exact = model(exact, operand(other, i))
				wanted[other][i] = round(exact)
			}
		}
		src, own := blocks[:count], rank*count
		parts := slices.Collect(slices.Chunk(blocks, count))
		for i := range parts {
			parts[i] = parts[i][:count*(i%3)/2]
		}
		for _, test := range []struct {
			name         string
			upTo         int // the last rank in the result
			from, length int // of the result, among the operands
			call         func() error
		}{
			{"Allreduce", last, 0, count, func() error { return coll.Allreduce(ctx, c, dst, src, op) }},
			{"Allreduce in place", last, 0, count, func() error { copy(dst, src); return coll.Allreduce(ctx, c, dst, dst, op) }},
			{"AllreduceValue", last, 0, 1, func() (err error) { dst[0], err = coll.AllreduceValue(ctx, c, src[0], op); return err }},
			{"Iallreduce", last, 0, count, func() error { return errorOf(coll.Iallreduce(c, dst, src, op).Wait(ctx)) }},
			{"hierarchy.Allreduce", last, 0, count, func() error { return hierarchy.Allreduce(ctx, c, dst, src, op) }},
			{"Reduce", last, 0, count * (rank / last), func() error { return coll.Reduce(ctx, c, dst, src, op, last) }},
			{"ReduceScatter", last, own, count, func() error { return coll.ReduceScatter(ctx, c, dst, blocks, op) }},
			{"ReduceScatter in place", last, own, count, func() error {
				whole := slices.Clone(blocks)
				defer copy(dst, whole[own:])
				return coll.ReduceScatter(ctx, c, whole[own:][:count], whole, op)
			}},
			{"ReduceScatterv", last, own, len(parts[rank]), func() error { return coll.ReduceScatterv(ctx, c, dst[:len(parts[rank])], parts, op) }},
			{"Scan", rank, 0, count, func() error { return coll.Scan(ctx, c, dst, src, op) }},
			{"Exscan", rank - 1, 0, count * min(rank, 1), func() error { return coll.Exscan(ctx, c, dst, src, op) }},
		} {
			clear(dst)
			if err := test.call(); err != nil {
				return err
			}
			for i, got := range dst {
				var want T // what lies past the result is left alone
				if i < test.length {
					want = wanted[test.upTo][(test.from+i)%period]
				}
				if got != want {
					return fmt.Errorf("%s of %d: element %d is %v, want %v", test.name, count, i, got, want)
				}
			}
		}
		return nil
	}
}

func add(a, b float32) float32 { return a + b }

// roundsOnce has rank 0 give 256 and the rest 1, each of which a bfloat16 sum would lose alone.
func roundsOnce(op coll.Op[half.BFloat16], count int) rankFunc {
	return everyReduction(half.ToBFloat16, op, add, count, func(rank, _ int) float32 { return []float32{256, 1}[min(rank, 1)] })
}

func TestHalvesAreRoundedOnce(t *testing.T) {
	for _, count := range []int{1, 100, 70_001} {
		for _, ranks := range []int{2, 5, 19} {
			commtest.Run(t, ranks, roundsOnce(coll.Sum, count))
		}
		for _, hosts := range []string{"AAAAA", "AABBC", "ABCDE"} {
			commtest.RunHosts(t, hosts, roundsOnce(coll.SumInOrder, count))
		}
	}
}

func TestPartialFloat16ResultsDoNotOverflow(t *testing.T) {
	// Both pairs leave float16's range, and any grouping is exact in float32. The ranks' operands
	// turn round from one element to the next, and a fifth rank tells the elements apart.
	operands := func(four ...float32) func(rank, i int) float32 {
		return func(rank, i int) float32 {
			if rank < len(four) {
				return four[(rank+i)%len(four)]
			}
			return float32(1 + i)
		}
	}
	sums, products := operands(40000, 40000, -40000, -39968), operands(0x1p10, 0x1p10, 0x1p-13, 0x1p-13)
	multiply := func(a, b float32) float32 { return a * b }
	for _, layout := range []string{"AABB", "ABCD", "ABABC", "AAAAA"} {
		for _, forced := range append([]string{""}, choose.Names...) {
			job := conformance.Job{Layout: layout, Forced: forced}
			job.Test(t, everyReduction(half.ToFloat16, coll.Sum, add, jobtest.Rounds(70, 9001), sums))
		}
		job := conformance.Job{Layout: layout}
		job.Test(t, everyReduction(half.ToFloat16, coll.Sum, add, 4200, sums)) // more than is widened at a time
		job.Test(t, everyReduction(half.ToFloat16, coll.Prod, multiply, 3, products))
	}
	commtest.RunHosts(t, "AABB", everyReduction(half.ToFloat16, coll.Sum, add, 1, sums))
	commtest.RunHosts(t, "AABBC", everyReduction(half.ToFloat16, coll.SumInOrder, add, 100, sums))
}
