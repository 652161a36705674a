package property

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", uint64(jobtest.Rounds(12, 60)), "how many seeds to run")
)

// sharedLanes has enough ranks that the last shares its lanes with the second.
var sharedLanes = strings.Repeat("A", 18)

// eachSeed calls property with a drawn job, and the source to draw the rest from.
func eachSeed(t *testing.T, property func(*testing.T, conformance.Job, *rand.Rand)) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		for _, timers := range []string{"on", "off"} {
			t.Run(fmt.Sprintf("%d/timers-%s", seed, timers), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				job := drawJob(random, seed)
				job.Timed = timers == "on"
				property(t, job, random)
			})
		}
	}
}

func drawJob(random *rand.Rand, seed uint64) conformance.Job {
	layouts := []string{"AB", "AA", "AAB", sharedLanes, "ABC", "AAA", "ABAB", "AB", "AABB", "ABCDEFGHIJ"}
	job := conformance.Job{Layout: layouts[seed%uint64(len(layouts))], Sizes: conformance.SmallSizes, Chunked: random.IntN(3) == 0}
	job.Sizes.Credits = pick(random, 600, 4<<10, job.Sizes.Credits) // the first two are soon spent
	crowded := random.IntN(2) == 0
	return with(job, func(config *collective.Config) {
		config.Crowded = crowded
		config.Timing.Patience = time.Minute // so that a busy machine does not pass for a stopped rank
	})
}

func with(job conformance.Job, option inprocess.Option) conformance.Job {
	job.Options = append(job.Options, option)
	return job
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// soon returns a context that ends after anything from no time to a millisecond,
// spread over every magnitude, so that it meets each step of a protocol.
func soon(ctx context.Context, random *rand.Rand) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, time.Duration(random.IntN(1<<(10+random.IntN(11)))))
}

// worldWorks is how a test ends: no rank leaves before all are done, and
// whatever happened on other communicators has not harmed this one.
func worldWorks(ctx context.Context, world *comm.Comm) error {
	return conformance.Run(ctx, world, conformance.Trial{Kind: conformance.Allreduce, Operand: conformance.AnyOrder, Count: 3})
}
