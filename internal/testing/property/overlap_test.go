package property

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// drawPending draws non-blocking calls, most of them small enough to overlap.
func drawPending(random *rand.Rand, size int) []conformance.Trial {
	n := pick(random, 3, 12, 70)
	if size > 4 && !jobtest.Thorough() {
		n = min(n, 12)
	}
	trials := make([]conformance.Trial, n)
	for i := range trials {
		trials[i] = conformance.Trial{
			Kind: pick(random, conformance.RequestKinds...), Operand: conformance.AnyOrder, Root: random.IntN(size),
			Count: pick(random, 0, 1, 1, 2, 2, 150), InPlace: conformance.Ranks(random.Uint32()), Seed: random.Uint64(),
		}
	}
	return trials
}

func TestADifferenceAmongManyInFlightEndsInAMismatch(t *testing.T) {
	eachSeed(t, func(t *testing.T, job conformance.Job, random *rand.Rand) {
		most := drawPending(random, len(job.Layout))
		odd, at, other := random.IntN(len(job.Layout)), random.IntN(len(most)), slices.Clone(most)
		other[at] = drawTrial(random, len(job.Layout), most[at].Kind)
		job.Test(t, func(ctx context.Context, world *comm.Comm) error {
			c, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			mine := most
			if c.Rank() == odd {
				mine = other
			}
			if err = conformance.Overlap(ctx, c, mine...); err == nil {
				err = coll.Barrier(ctx, c)
			}
			if want := fmt.Sprintf("ranks disagree at collective %d of", at+1); !errors.Is(err, comm.ErrMismatch) || !strings.Contains(err.Error(), want) {
				return fmt.Errorf("got %v, want %q; rank %d called %v and the rest %v", err, want, odd, other[at], most[at])
			}
			return worldWorks(ctx, world)
		})
	})
}

// Ranks give up waiting, and run short of memory and descriptors.
func TestManyInFlightGiveTheResultOrTheCause(t *testing.T) {
	eachSeed(t, func(t *testing.T, job conformance.Job, random *rand.Rand) {
		trials, seed := drawPending(random, len(job.Layout)), random.Uint64()
		withShortages(job, random).Test(t, func(ctx context.Context, world *comm.Comm) error {
			c, err := persist(func() (*comm.Comm, error) { return world.Dup(ctx) })
			if err != nil {
				return err
			}
			limited, release := soon(ctx, rand.New(rand.NewPCG(seed, uint64(c.Rank()))))
			defer release()
			return errors.Join(explained(conformance.Overlap(limited, c, trials...)), c.Close(), worldWorks(ctx, world))
		})
	})
}
