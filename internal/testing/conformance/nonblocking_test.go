package conformance

import (
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// spread makes a trial whose other choices follow from the seed.
func spread(kind Kind, size int, seed uint64, counts ...int) Trial {
	choice := func(salt uint64, n int) int { return int(mix(seed, salt) % uint64(n)) }
	operands := orders(kind)
	return Trial{
		Kind: kind, Operand: operands[choice(0, len(operands))], Count: counts[choice(1, len(counts))],
		Root: choice(2, size), InPlace: []Ranks{None, All, Even, Odd}[choice(3, 4)], Seed: seed,
	}
}

// A sample of the suite may miss a pair of a collective and an algorithm. A thorough run of this misses none.
func TestEveryCollectiveBothWaysWithEveryAlgorithm(t *testing.T) {
	for i, name := range choose.Names {
		layouts := []string{"AAA", "AAB", "ABC", "AABB"}
		if !jobtest.Thorough() {
			layouts = []string{layouts[i%2]}
		}
		for _, layout := range layouts {
			var trials []Trial
			for j, kind := range slices.Concat(SliceKinds, ValueKinds) {
				trial := spread(kind, len(layout), uint64(100*i+j), 1, 2, 300)
				trials = append(trials, trial)
				if trial.Started = kind.blocks(); !trial.Started { // it is tried on a channel and off one
					trials[len(trials)-1].Count, trial.Count = 1, 300
				}
				trials = append(trials, trial)
			}
			trials = Sample(trials, jobtest.Thinning(), uint64(i))
			Job{Layout: layout, Forced: name}.Test(t, func(ctx context.Context, c *comm.Comm) error { return Run(ctx, c, trials...) })
		}
	}
}

// More are pending than there are channels, and than a channel has stages.
func TestManyOfMixedSizesInFlight(t *testing.T) {
	for i, layout := range slices.Concat([]string{"AAA", "ABAB", "ABC"}, layouts[:jobtest.Rounds(2, len(layouts))]) {
		var trials []Trial
		for j := range 9*board.Channels + 1 {
			kind := RequestKinds[mix(uint64(i), uint64(j))%uint64(len(RequestKinds))]
			trials = append(trials, spread(kind, len(layout), uint64(100*i+j), 0, 1, 1, 2, 8, 9, 300))
		}
		Job{Layout: layout, Timed: i%2 == 0}.Test(t, func(ctx context.Context, c *comm.Comm) error { return Overlap(ctx, c, trials...) })
	}
}

// Under SmallSizes all that fits a channel also fits in a post, so only this reaches the channels' stages.
func TestSizesAroundAChannelsLimit(t *testing.T) {
	limit := board.ChannelUpTo(engine.DefaultSizes.StageSlot) / AnyOrder.Size()
	for i, layout := range []string{"AAA", "AABB", "AA", "AAAAAAAA"}[:jobtest.Rounds(2, 4)] {
		var trials []Trial
		for j := range 5 * board.Channels {
			kind, most := RequestKinds[j%len(RequestKinds)], limit
			if kind == IreduceScatter || kind == Iallgather || kind == Ialltoall {
				most /= len(layout)
			}
			trial := spread(kind, len(layout), uint64(100*i+j), most/2, most-1, most, most, most+1)
			trial.Operand = AnyOrder
			trials = append(trials, trial)
		}
		Job{Layout: layout, Sizes: engine.DefaultSizes}.Test(t, func(ctx context.Context, c *comm.Comm) error { return Overlap(ctx, c, trials...) })
	}
}

// Blocking calls and functions come between the pending ones.
func TestMixedSequencesInFlight(t *testing.T) {
	seeded(t, jobtest.Rounds(2, 40), func(t *rapid.T) {
		job := drawJob(t)
		size := len(job.Layout)
		pending := rapid.Custom(func(t *rapid.T) Trial {
			return spread(rapid.SampledFrom(RequestKinds).Draw(t, "kind"), size, rapid.Uint64().Draw(t, "seed"), 0, 1, 2, 7, 100, 300)
		})
		var trials []Trial
		for range rapid.IntRange(1, 3).Draw(t, "runs") {
			n := rapid.SampledFrom([]int{2, board.Channels + 1, 20, 70}).Draw(t, "in flight")
			trials = append(trials, rapid.SliceOfN(pending, n, n).Draw(t, "pending")...)
			trials = append(trials, anyTrial(size).Draw(t, "behind"))
		}
		if err := job.Run(func(ctx context.Context, c *comm.Comm) error { return Overlap(ctx, c, trials...) }); err != nil {
			t.Fatal(err)
		}
	})
}

func TestOverlapSeesAWrongResultAnywhere(t *testing.T) {
	right := []Trial{{Kind: Iallreduce}, {Kind: Allgather, Started: true}, {Kind: Ialltoall}}
	for wrong := range right {
		err := Job{Layout: "AA"}.Run(func(ctx context.Context, c *comm.Comm) error {
			trials := slices.Clone(right)
			for i := range trials {
				trials[i].Operand, trials[i].Count = AnyOrder, 3
			}
			trials[wrong].Seed = uint64(c.Rank())
			return Overlap(ctx, c, trials...)
		})
		if err == nil || !strings.Contains(err.Error(), ", want ") {
			t.Errorf("%v: got %v, want a wrong element reported", right[wrong].Kind, err)
		}
	}
}
