package conformance

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective/choose"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/member"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestMain(m *testing.M) {
	// Each program takes one number.
	program := func(run func(n int) func(context.Context, *comm.Comm) error) func() {
		return func() {
			n, err := strconv.Atoi(os.Args[len(os.Args)-1])
			if err != nil {
				panic(err)
			}
			comm.Main(run(n))
		}
	}
	jobtest.Main(m, map[string]func(){
		"suite":   program(suiteAndLarge),
		"derived": program(func(n int) func(context.Context, *comm.Comm) error { return onDerived(suiteAndLarge(n)) }),
		"churn":   program(churn),
		"hoard":   program(hoard),
	})
}

// suiteAndLarge runs one trial in n, of the suite and of calls that take
// several posts at the default sizes.
func suiteAndLarge(n int) func(context.Context, *comm.Comm) error {
	return func(ctx context.Context, c *comm.Comm) error {
		if n == 1 {
			if err := Check(ctx, c); err != nil {
				return err
			}
		} else if err := oneIn(n, uint64(c.Size()))(ctx, c); err != nil {
			return err
		}
		var large []Trial
		for i, kind := range SliceKinds {
			sets := []Ranks{None, All, Even}
			large = append(large, Trial{
				Kind: kind, Operand: AnyOrder, Count: (engine.DefaultSizes.StageSlot*9/2 + 8) / 8 / max(c.Size()/2, 1),
				Root: i % c.Size(), InPlace: sets[(i+n)%3], Alloc: sets[(i/3+c.Size())%3],
			})
		}
		return Run(ctx, c, Sample(large, 1+n/3, uint64(n))...)
	}
}

func launch(t *testing.T, flags, program string, n int) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs shmrun")
	}
	flags += " -x GORACE=atexit_sleep_ms=0" // or each rank of a race build lingers for a second
	jobtest.Run(t, append(strings.Fields(flags), jobtest.Self(), program, strconv.Itoa(n))...).Succeeded(t)
}

func TestProcesses(t *testing.T) {
	for flags, n := range map[string]int{
		"-n 1": 1, "-n 2": 1, "-n 3": 1, "-n 5": 2, "-n 8": 4, "-n 18": 40,
		"-n 3 -x SHMCOMM_SINGLE_COPY=off": 2,
		"-simulate -H a:2,b:2":            1, "-simulate -H a:2,b:2 -map-by node": 2,
		"-simulate -H a:1,b:3": 2, "-simulate -H a,b,c": 2,
	} {
		t.Run(flags, func(t *testing.T) { launch(t, flags, "suite", n*jobtest.Thinning()) })
	}
}

func TestProcessesOnDerivedCommunicators(t *testing.T) {
	launch(t, "-n 5", "derived", 6*jobtest.Thinning())
	launch(t, "-simulate -H a:2,b:3", "derived", 6*jobtest.Thinning())
}

func TestProcessesWithForcedAlgorithms(t *testing.T) {
	for i, name := range choose.Names {
		t.Run(name, func(t *testing.T) {
			flags := "-n 3"
			if name == "two-level" || name == "flat" {
				flags = "-simulate -H a:2,b:2"
			}
			launch(t, flags+" -x "+job.EnvAlgorithm+"="+name, "suite", (5+i%3)*jobtest.Thinning())
		})
	}
}

// footprint is what a process holds.
type footprint struct{ heap, shared, mappings, descriptors int }

func measure() (f footprint, _ error) {
	// A link's pooled buffers survive one collection, and a frame that arrives meanwhile borrows another.
	heap := math.MaxInt
	for range 6 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		heap = min(heap, int(stats.HeapAlloc))
	}
	maps, err := os.ReadFile("/proc/self/maps")
	open, openErr := os.ReadDir("/proc/self/fd")
	f = footprint{heap: heap, mappings: strings.Count(string(maps), "memfd:"), descriptors: len(open)}
	for _, entry := range open {
		path := "/proc/self/fd/" + entry.Name()
		if target, _ := os.Readlink(path); strings.Contains(target, "memfd:") {
			size, sizeErr := allocated(path)
			f.shared, err = f.shared+size, errors.Join(err, sizeErr)
		}
	}
	return f, errors.Join(err, openErr)
}

// churn makes, uses and closes that many communicators, and compares the
// footprint at the end with that after the first tenth.
func churn(rounds int) func(context.Context, *comm.Comm) error {
	return func(ctx context.Context, world *comm.Comm) error {
		var before footprint
		for round := range rounds {
			c, err := world.Split(ctx, (world.Rank()+round)%world.Size()/3, -world.Rank())
			if err == nil {
				err = errors.Join(Run(ctx, c, Trial{Kind: Allreduce, Operand: AnyOrder, Count: 40, Seed: uint64(round)}), c.Close())
			}
			if err == nil && round == rounds/10 {
				before, err = measure()
			}
			if err != nil {
				return fmt.Errorf("round %d: %w", round, err)
			}
		}
		// A leak of one page a round would be many times the slack.
		after, err := measure()
		if after.heap > before.heap+256<<10 || after.shared > before.shared+1<<20 ||
			after.mappings > before.mappings || after.descriptors > before.descriptors+world.Size() {
			return fmt.Errorf("the process grew from %+v to %+v", before, after)
		}
		return errors.Join(err, coll.Barrier(ctx, world))
	}
}

func TestSplitAndCloseKeepMemoryFlat(t *testing.T) {
	launch(t, "-n 4", "churn", 10_000/jobtest.Thinning())
	launch(t, "-simulate -H a:2,b:2", "churn", 2_000/jobtest.Thinning())
}

// hoard keeps that many communicators open, and uses them all.
func hoard(n int) func(context.Context, *comm.Comm) error {
	return func(ctx context.Context, world *comm.Comm) (err error) {
		open := make([]*comm.Comm, n)
		for i := 0; err == nil && i < n; i++ {
			open[i], err = world.Dup(ctx)
		}
		for i := n - 1; err == nil && i >= 0; i-- {
			err = Run(ctx, open[i], Trial{Kind: Allreduce, Operand: RankOrder, Count: 20, Seed: uint64(i)})
		}
		return err
	}
}

func TestManyCommunicatorsAtOnce(t *testing.T) {
	Job{Layout: "AAB"}.Test(t, hoard(1000/jobtest.Thinning()))
	launch(t, "-n 3", "hoard", 1000)
}

func TestLimitOnCommunicatorsIsTheSameErrorEverywhere(t *testing.T) {
	Job{Layout: "AAB"}.Test(t, func(ctx context.Context, world *comm.Comm) error {
		// Only rank 1 reaches the limit.
		alone, err := world.Split(ctx, world.Rank(), 0)
		for open := 2; err == nil && world.Rank() == 1 && open < member.MaxGroups; open++ {
			_, err = alone.Dup(ctx)
		}
		if err != nil {
			return err
		}
		c, err := world.Dup(ctx)
		want := fmt.Sprintf("rank 1 has %d communicators open", member.MaxGroups)
		if c != nil || !errors.Is(err, comm.ErrInvalid) || !strings.Contains(err.Error(), want) {
			return fmt.Errorf("Dup gave %v, want ErrInvalid with %q", err, want)
		}
		if err := alone.Close(); err != nil {
			return err
		}
		if c, err = world.Dup(ctx); err != nil {
			return fmt.Errorf("after closing one: %w", err)
		}
		return Run(ctx, c, Trial{Kind: Allreduce, Operand: AnyOrder, Count: 3})
	})
}
