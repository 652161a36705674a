package property

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

// kinds are those of one call each, so that calls can be counted.
var kinds = slices.DeleteFunc(slices.Concat(conformance.SliceKinds, conformance.ValueKinds), conformance.Kind.Compound)

// drawTrial draws a call of none of the given kinds. Half only send on some
// ranks, since those let ranks run ahead without comparing.
func drawTrial(random *rand.Rand, size int, not ...conformance.Kind) conformance.Trial {
	for {
		kind := pick(random, kinds...)
		if !slices.Contains(not, kind) && (kind.Rooted() || random.IntN(2) == 0) {
			return conformance.Trial{
				Kind: kind, Operand: conformance.AnyOrder, Root: random.IntN(size), Seed: random.Uint64(),
				Count: pick(random, 0, 1, 2, 40, 1100), Alloc: conformance.Ranks(random.Uint32()),
			}
		}
	}
}

// drawTrials draws calls of which no two in a row are of one kind.
func drawTrials(random *rand.Rand, size, n int) (trials []conformance.Trial) {
	var last conformance.Kind
	for range n {
		trials = append(trials, drawTrial(random, size, last))
		last = trials[len(trials)-1].Kind
	}
	return trials
}

// One rank makes another call than the rest, one too many, or one too few.
func TestAnyDifferenceEndsInAMismatch(t *testing.T) {
	eachSeed(t, func(t *testing.T, job conformance.Job, random *rand.Rand) {
		size := len(job.Layout)
		for range 4 {
			most := drawTrials(random, size, 2+random.IntN(14))
			odd, at := random.IntN(size), random.IntN(len(most)-1)
			other := slices.Clone(most)
			switch way := random.IntN(4); {
			case way == 0:
				other = slices.Delete(other, at, at+1)
			case way == 1:
				other = slices.Insert(other, at, drawTrial(random, size, most[at].Kind))
			case way == 2 && most[at].Kind.Rooted():
				other[at].Root = (most[at].Root + 1) % size
			default:
				other[at] = drawTrial(random, size, most[at].Kind)
			}
			job.Test(t, func(ctx context.Context, world *comm.Comm) error {
				c, err := world.Dup(ctx)
				if err != nil {
					return err
				}
				mine := most
				if c.Rank() == odd {
					mine = other
				}
				if err = conformance.Run(ctx, c, mine...); err == nil {
					err = coll.Barrier(ctx, c) // no rank can finish this alone
				}
				if want := fmt.Sprintf("ranks disagree at collective %d of", at+1); !errors.Is(err, comm.ErrMismatch) || !strings.Contains(err.Error(), want) {
					return fmt.Errorf("got %v, want %q; rank %d called %v and the rest %v", err, want, odd, other, most)
				}
				return worldWorks(ctx, world)
			})
		}
	})
}

// Two goroutines of each rank make communicators and run collectives on them,
// while ranks cancel calls and run short of memory and descriptors. Each call
// must give the right result or say which of those happened, and no rank may be
// taken for gone.
func TestCollectivesGiveTheResultOrTheCause(t *testing.T) {
	eachSeed(t, func(t *testing.T, job conformance.Job, random *rand.Rand) {
		seed := random.Uint64()
		withShortages(job, random).Test(t, func(ctx context.Context, world *comm.Comm) error {
			var errs [2]error
			var goroutines sync.WaitGroup
			for i := range errs {
				parent, err := persist(func() (*comm.Comm, error) { return world.Dup(ctx) })
				if err != nil {
					return err
				}
				goroutines.Go(func() {
					if errs[i] = churn(ctx, parent, seed+uint64(i)); errs[i] != nil {
						world.Abort(errs[i])
					}
				})
			}
			goroutines.Wait()
			return errors.Join(errs[0], errs[1], worldWorks(ctx, world))
		})
	})
}

// persist repeats a call that all ranks refuse together.
func persist(derive func() (*comm.Comm, error)) (*comm.Comm, error) {
	for {
		c, err := derive()
		if err == nil || !strings.Contains(err.Error(), "cannot get shared memory for another communicator: "+injected) {
			return c, err
		}
	}
}

func churn(ctx context.Context, parent *comm.Comm, seed uint64) error {
	shared, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1+uint64(parent.Rank())))
	for range 4 {
		colors, cancels := 1+shared.IntN(2), shared.IntN(2) == 0
		c, err := persist(func() (*comm.Comm, error) { return parent.Split(ctx, parent.Rank()%colors, -parent.Rank()) })
		if err != nil {
			return explained(err) // the parent's own board may be short too
		}
		for _, trial := range drawTrials(rand.New(rand.NewPCG(shared.Uint64(), 0)), c.Size(), 6) {
			limited, release := ctx, func() {}
			if cancels && own.IntN(2*c.Size()) == 0 {
				limited, release = soon(ctx, own)
			}
			err = conformance.Run(limited, c, trial)
			release()
			if err != nil {
				break
			}
		}
		if err := errors.Join(explained(err), c.Close(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// explained returns err unless it names a cause that the test gave.
func explained(err error) error {
	if err == nil || !errors.Is(err, comm.ErrPeerGone) && !errors.Is(err, comm.ErrMismatch) &&
		slices.ContainsFunc([]string{injected, "deadline exceeded"}, func(cause string) bool { return strings.Contains(err.Error(), cause) }) {
		return nil
	}
	return err
}
