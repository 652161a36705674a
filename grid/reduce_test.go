package grid_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// forScenarios runs f on every rank of each.
func forScenarios(t *testing.T, count int, f func(context.Context, *comm.Comm, scenario, string) error) {
	for seed := range count / jobtest.Thinning() {
		s, folder := drawScenario(rand.New(rand.NewPCG(uint64(seed), 2))), t.TempDir()
		if err := s.run(t.Context(), func(ctx context.Context, c *comm.Comm) error { return f(ctx, c, s, folder) }); err != nil {
			t.Fatalf("seed %d, %+v:\n%.2000v", seed, s, err)
		}
	}
}

func asInt(i int) int { return i }

// indices gives, for each place in a rank's Data, the global index of its cell, or a negative number if that is out of reach.
func indices(s sample[int], rank, outsideOn int) (all []int) {
	s.rank = rank
	for _, index := range s.wanted(outsideOn) {
		all = append(all, index)
	}
	return all
}

func TestReduceMatchesASerialComputation(t *testing.T) {
	mix := func(a, b int) int { return 31*a + b } // shows any change of order
	value := func(rank, place int) int { return rank<<32 + place }
	forScenarios(t, 60, func(ctx context.Context, c *comm.Comm, s scenario, _ string) error {
		f := must(newSampleOf(ctx, c, s.One, s.Ghosts[0], asInt))
		for reach, outsideOn := range []int{grid.Faces: faces, grid.Corners: corners} {
			placeOf := map[int]int{}
			for place, index := range indices(*f, c.Rank(), block) {
				f.Data[place], placeOf[index] = value(c.Rank(), place), place
			}
			want := slices.Clone(f.Data)
			for rank := range c.Size() {
				own := indices(*f, rank, block)
				for place, index := range indices(*f, rank, outsideOn) {
					if at, mine := placeOf[index]; mine && index >= 0 && own[place] < 0 {
						want[at] = mix(want[at], value(rank, place))
					}
				}
			}
			if err := f.Reduce(ctx, grid.Reach(reach), coll.NewOp(mix, false)); err != nil || !slices.Equal(f.Data, want) {
				return cmp.Or(err, fmt.Errorf("reach %d gave %v; want %v", reach, f.Data, want))
			}
		}
		return nil
	})
}

func TestACheckpointLoadsIntoAnyBlocks(t *testing.T) {
	forScenarios(t, 12, func(ctx context.Context, c *comm.Comm, s scenario, folder string) error {
		one, other := must(newSampleOf(ctx, c, s.One, s.Ghosts[0], asInt)), must(newSampleOf(ctx, c, s.Other, s.Ghosts[1], asInt))
		one.fill(block)
		other.fill(nothing)
		if err := checkpoint.Save(ctx, c, folder, checkpoint.Field("f", one.Field)); err != nil {
			return err
		}
		err := checkpoint.Load(ctx, c, folder, checkpoint.Field("f", other.Field))
		return cmp.Or(err, other.check("Load", block))
	})
}
