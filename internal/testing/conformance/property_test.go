package conformance

import (
	"context"
	"errors"
	"flag"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// seeded runs a property from a fixed seed, unless -rapid.seed gives another.
func seeded(t *testing.T, checks int, property func(*rapid.T)) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"} {
		if !given[name] {
			if err := flag.Lookup(name).Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, property)
}

func drawJob(t *rapid.T) Job {
	hosts := []rune("ABCDEFGH")[:rapid.SampledFrom([]int{1, 1, 2, 2, 3, 4, 8}).Draw(t, "hosts")]
	sizes := SmallSizes
	sizes.StageSlot = rapid.SampledFrom([]int{256, 1024, 16 << 10}).Draw(t, "post")
	sizes.Credits = rapid.SampledFrom([]int{4 << 10, sizes.Credits}).Draw(t, "budget")
	return Job{
		Layout:  string(rapid.SliceOfN(rapid.SampledFrom(hosts), 1, 9).Draw(t, "layout")),
		Forced:  strings.Join(rapid.SliceOfN(rapid.SampledFrom(choose.Names), 0, 3).Draw(t, "forced"), ","),
		Sizes:   sizes,
		Timed:   rapid.Bool().Draw(t, "timed"),
		Chunked: rapid.Bool().Draw(t, "chunked"),
	}
}

func anyTrial(size int) *rapid.Generator[Trial] {
	ranks := rapid.OneOf(rapid.Just(None), rapid.Just(All), rapid.Map(rapid.Uint32(), func(x uint32) Ranks { return Ranks(x) }))
	return rapid.Custom(func(t *rapid.T) Trial {
		trial := Trial{
			Kind:    rapid.SampledFrom(slices.Concat(SliceKinds, ValueKinds)).Draw(t, "kind"),
			Root:    rapid.IntRange(0, size-1).Draw(t, "root"),
			Seed:    rapid.Uint64().Draw(t, "seed"),
			Started: rapid.IntRange(0, 3).Draw(t, "started") == 3,
		}
		if slices.Contains(ValueKinds, trial.Kind) {
			trial.Operand = rapid.SampledFrom(slices.Concat(Encoded, Plain)).Draw(t, "operand")
			return trial
		}
		trial.Operand = rapid.SampledFrom(Plain).Draw(t, "operand")
		bytes := rapid.OneOf(rapid.IntRange(0, 200), rapid.IntRange(200, 5000), rapid.IntRange(8000, 20_000)).Draw(t, "bytes")
		trial.Count = bytes / max(trial.Operand.Size(), 1)
		trial.InPlace, trial.Alloc = ranks.Draw(t, "in place"), ranks.Draw(t, "alloc")
		return trial
	})
}

// Each communicator gets the board that the last one closed.
func TestMixedSequencesOnManyRanks(t *testing.T) {
	seeded(t, 20/jobtest.Thinning(), func(t *rapid.T) {
		ranks, crowded := rapid.IntRange(choose.FlatBoardRanks, 33).Draw(t, "ranks"), rapid.Bool().Draw(t, "crowded")
		caches := rapid.SliceOfN(rapid.IntRange(0, 3), ranks, ranks).Draw(t, "caches")
		rounds := rapid.SliceOfN(rapid.SliceOfN(anyTrial(ranks), 2, 6), 2, 3).Draw(t, "trials")
		bound := func(config *collective.Config) { config.Crowded, config.Caches = crowded, caches }
		job := Job{Layout: strings.Repeat("A", ranks), Options: []inprocess.Option{bound}}
		err := job.Run(func(ctx context.Context, world *comm.Comm) error {
			for i, trials := range rounds {
				c, err := world.Split(ctx, 0, world.Rank()*i%7)
				if err != nil {
					return err
				}
				if err := errors.Join(Run(ctx, c, trials...), c.Close()); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

// Nothing separates the calls, so ranks run ahead of each other, and each
// algorithm finds the board as another left it.
func TestMixedSequences(t *testing.T) {
	seeded(t, 200/jobtest.Thinning(), func(t *rapid.T) {
		job := drawJob(t)
		trials := rapid.SliceOfN(anyTrial(len(job.Layout)), 5, 30).Draw(t, "trials")
		keys := rapid.SliceOfN(rapid.IntRange(0, 3), len(job.Layout), len(job.Layout)).Draw(t, "keys")
		onSplit := rapid.Uint32().Draw(t, "on the split")
		err := job.Run(func(ctx context.Context, world *comm.Comm) error {
			shuffled, err := world.Split(ctx, 0, keys[world.Rank()])
			for i := 0; err == nil && i < len(trials); i++ {
				err = Run(ctx, [...]*comm.Comm{world, shuffled}[onSplit>>i&1], trials[i])
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
