package coll_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// eachAlgorithm runs f on each layout, left to choose and with each algorithm forced.
func eachAlgorithm(layouts []string, f func(conformance.Job)) {
	for i, layout := range layouts {
		for j, forced := range append([]string{""}, choose.Names...) {
			if j == 0 || (i+j)%jobtest.Thinning() == 0 {
				f(conformance.Job{Layout: layout, Forced: forced})
			}
		}
	}
}

// extremes checks Min and Max when each rank in turn holds odd and the rest usual.
func extremes[T float32 | float64](ctx context.Context, c *comm.Comm, odd, usual T) error {
	same := func(a, b T) bool {
		return a != a && b != b || math.Float64bits(float64(a)) == math.Float64bits(float64(b))
	}
	for holder := range c.Size() {
		mine := usual
		if c.Rank() == holder {
			mine = odd
		}
		for _, count := range []int{1, 1000} {
			src, least, greatest := slices.Repeat([]T{mine}, count), make([]T, count), make([]T, count)
			if err := errors.Join(coll.Allreduce(ctx, c, least, src, coll.Min), coll.Allreduce(ctx, c, greatest, src, coll.Max)); err != nil {
				return err
			}
			for i := range src {
				if !same(least[i], min(odd, usual)) || !same(greatest[i], max(odd, usual)) {
					return fmt.Errorf("with %v on rank %d, element %d of %d has Min %v and Max %v", odd, holder, i, count, least[i], greatest[i])
				}
			}
		}
		for _, op := range []coll.Op[coll.Loc[T]]{coll.MinLoc[T], coll.MaxLoc[T]} {
			got, err := coll.AllreduceValue(ctx, c, coll.Loc[T]{Value: mine, Index: c.Rank()}, op)
			if err != nil || odd != odd && got.Index != holder || odd == usual && got.Index != 0 {
				return fmt.Errorf("with %v on rank %d, located %v, %v", odd, holder, got, err)
			}
		}
	}
	return nil
}

func TestMinAndMaxOfNaNAndNegativeZero(t *testing.T) {
	eachAlgorithm([]string{"AAA", "AABB"}, func(job conformance.Job) {
		job.Test(t, func(ctx context.Context, c *comm.Comm) error {
			nan, negativeZero := math.NaN(), math.Copysign(0, -1)
			return errors.Join(
				extremes(ctx, c, nan, 1), extremes(ctx, c, float32(nan), 1),
				extremes(ctx, c, negativeZero, 0), extremes(ctx, c, 0, float32(negativeZero)))
		})
	})
}

func TestSumsHaveTheSameBitsOnEveryRankAndRun(t *testing.T) {
	operands := []float64{1e16, 1, -1e16, 1, 3}
	eachAlgorithm([]string{"AAAA", "AABB", "ABAB", "ABCDD", "ABCDE"}, func(job conformance.Job) {
		serial := 0.0
		for _, x := range operands[:len(job.Layout)] {
			serial += x
		}
		var first sync.Map // by count
		for run := range uint64(2) {
			job.Test(t, func(ctx context.Context, c *comm.Comm) error {
				random := rand.New(rand.NewPCG(run, uint64(c.Rank())))
				for _, count := range []int{1, 1500} {
					// Neither timing nor where the buffers lie may matter.
					src, err := comm.Alloc[float64](c, count)
					if err != nil {
						return err
					}
					if random.IntN(2) == 0 {
						src = make([]float64, count)
					}
					for i := range src {
						src[i] = operands[c.Rank()]
					}
					sum, inOrder := make([]float64, count), make([]float64, count)
					time.Sleep(time.Duration(random.IntN(500)) * time.Microsecond)
					if err := errors.Join(coll.Allreduce(ctx, c, sum, src, coll.Sum), coll.Allreduce(ctx, c, inOrder, src, coll.SumInOrder)); err != nil {
						return err
					}
					if want, _ := first.LoadOrStore(count, sum); !slices.Equal(sum, want.([]float64)) {
						return fmt.Errorf("run %d: the Sum of %d differs from another rank's or run's", run, count)
					}
					if slices.Min(inOrder) != serial || slices.Max(inOrder) != serial {
						return fmt.Errorf("SumInOrder gave from %v to %v, want %v", slices.Min(inOrder), slices.Max(inOrder), serial)
					}
				}
				return nil
			})
		}
	})
}
