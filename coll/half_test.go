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

// roundsOnce has rank 0 give 256 and the rest 1, each of which a bfloat16 sum would lose alone.
func roundsOnce(op coll.Op[half.BFloat16], count int) func(context.Context, *comm.Comm) error {
	return func(ctx context.Context, c *comm.Comm) error {
		mine, last := half.ToBFloat16(1), c.Size()-1
		if c.Rank() == 0 {
			mine = half.ToBFloat16(256)
		}
		blocks := slices.Repeat([]half.BFloat16{mine}, count*c.Size())
		src, dst := blocks[:count], make([]half.BFloat16, count)
		for _, test := range []struct {
			name   string
			upTo   int // the last rank in the sum
			wanted bool
			call   func() error
		}{
			{"Allreduce", last, true, func() error { return coll.Allreduce(ctx, c, dst, src, op) }},
			{"hierarchy.Allreduce", last, true, func() error { return hierarchy.Allreduce(ctx, c, dst, src, op) }},
			{"Reduce", last, c.Rank() == 1, func() error { return coll.Reduce(ctx, c, dst, src, op, 1) }},
			{"ReduceScatter", last, true, func() error { return coll.ReduceScatter(ctx, c, dst, blocks, op) }},
			{"Scan", c.Rank(), true, func() error { return coll.Scan(ctx, c, dst, src, op) }},
			{"Exscan", c.Rank() - 1, c.Rank() > 0, func() error { return coll.Exscan(ctx, c, dst, src, op) }},
		} {
			clear(dst)
			if err := test.call(); err != nil {
				return err
			}
			want := half.ToBFloat16(float32(256 + test.upTo))
			if i := slices.IndexFunc(dst, func(got half.BFloat16) bool { return got != want }); test.wanted && i >= 0 {
				return fmt.Errorf("%s of %d: element %d is %v, want %v", test.name, count, i, dst[i], want)
			}
		}
		return nil
	}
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
