package comm_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// A test's ranks run as goroutines, or as processes. Each of those is the test
// binary again, running that one test with envRank set: where the test would
// start the job, it joins it.
const envRank = "COMM_TEST_IS_RANK"

var isRank = os.Getenv(envRank) != ""

// hangLimit only catches a hang.
const hangLimit = 50 * time.Second

func TestMain(m *testing.M) {
	if isRank {
		m.Run()
	} else {
		jobtest.Main(m, nil)
	}
}

// A transport is one way for the messages of a test's three ranks to travel.
type transport struct {
	name       string
	layout     string
	singleCopy bool
	alloc      bool
}

var (
	singleCopy = transport{name: "single-copy", layout: "AAA", singleCopy: true}
	chunks     = transport{name: "chunks", layout: "AAA"}
	allocated  = transport{name: "alloc", layout: "AAA", alloc: true}
	// The test gets the first two ranks and the last, which shares its lanes with the second.
	sharedLanes = transport{name: "shared-lanes", layout: strings.Repeat("A", 18)}
	overTCP     = transport{name: "tcp", layout: "ABC"}
	twoHosts    = transport{name: "two-hosts", layout: "AAB", singleCopy: true}

	transports = []transport{singleCopy, chunks, allocated, sharedLanes, overTCP, twoHosts}
)

// tinySizes let small messages reach every path.
var tinySizes = engine.Sizes{
	LaneBytes: 8192, StageSlot: 4096, EagerLocal: 200, EagerRemote: 600,
	Credits: 64 << 10, Chunk: 1000, Piece: 4096,
}

// everywhere runs f on three ranks over every transport.
func everywhere(t *testing.T, f func(*rank)) {
	for _, w := range ways {
		t.Run("tiny-"+w.name, func(t *testing.T) { over(t, transports, goroutines(tinySizes, w.apply), f) })
	}
	atFullSize(t, f)
}

// A way is how ranks wait, whatever cores the machine has.
type way struct {
	name    string
	crowded bool
	timing  progress.Timing
}

var ways = []way{
	{"roomy", false, progress.DefaultTiming},
	{"crowded", true, progress.DefaultTiming},
	{"untimed", true, progress.UntimedWaits},
}

func (w way) apply(config *collective.Config) { config.Crowded, config.Timing = w.crowded, w.timing }

// atFullSize is everywhere without the shrunken thresholds.
func atFullSize(t *testing.T, f func(*rank)) {
	for _, w := range ways[:2] {
		t.Run("goroutines-"+w.name, func(t *testing.T) { over(t, some(t, transports), goroutines(engine.DefaultSizes, w.apply), f) })
		if !jobtest.Race { // the detector sees nothing between processes
			t.Run("processes-"+w.name, func(t *testing.T) { over(t, some(t, transports), w.processes, f) })
		}
	}
}

// some is all of list in the thorough run, and otherwise one that depends on the test's name.
func some(t *testing.T, list []transport) []transport {
	if jobtest.Thorough() {
		return list
	}
	i := int(crc32.ChecksumIEEE([]byte(t.Name()))) % len(list)
	return list[i : i+1]
}

// processes tells its ranks how many CPUs there are, as shmrun would.
func (w way) processes(t *testing.T, via transport, f func(*rank)) {
	cpus := len(via.layout)
	if w.crowded {
		cpus = 1
	}
	startProcesses(t, via, f, nil, []string{"env", fmt.Sprintf("%s=%d,%d", job.EnvCPUs, cpus, len(via.layout))})
}

// A launcher runs f on each rank of a world laid out for a transport.
type launcher func(t *testing.T, via transport, f func(world *rank))

// over runs f on a communicator of three ranks, once for each transport.
func over(t *testing.T, list []transport, launch launcher, f func(*rank)) {
	for _, via := range list {
		t.Run(via.name, func(t *testing.T) {
			launch(t, via, func(r *rank) {
				color := -1
				if r.id < 2 || r.id == r.c.Size()-1 {
					color = 0
				}
				if r.c = must(r.world.Split(r.ctx, color, 0)); r.c != nil {
					r.id, r.side = r.c.Rank(), must(r.c.Dup(r.ctx))
					ok(coll.Barrier(r.ctx, r.side)) // or a test that breaks r.c could fail a slower rank's Dup
					f(r)
				}
			})
		})
	}
}

// errDeliberate is the cause with which a test may abort its job and still pass.
var errDeliberate = errors.New("the test aborts on purpose")

func goroutines(sizes engine.Sizes, options ...inprocess.Option) launcher {
	return func(t *testing.T, via transport, f func(*rank)) {
		defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
		ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
		defer cancel()
		// Once the context has ended, the stacks no longer show the hang.
		defer time.AfterFunc(hangLimit*9/10, func() {
			stacks := make([]byte, 1<<20)
			t.Errorf("the job hangs:\n%s", stacks[:runtime.Stack(stacks, true)])
		}).Stop()
		var finished atomic.Int32
		config := collective.Config{Config: engine.Config{Sizes: sizes, SingleCopy: via.singleCopy}}
		err := inprocess.Run(ctx, []rune(via.layout), config, func(ctx context.Context, world *collective.Comm) error {
			f(newRank(ctx, (*comm.Comm)(world), via, sizes))
			finished.Add(1)
			return nil
		}, options...)
		if err != nil && (int(finished.Load()) < len(via.layout) || !strings.Contains(err.Error(), errDeliberate.Error())) {
			t.Fatal(err)
		}
	}
}

func processes(t *testing.T, via transport, f func(*rank)) { processesWith()(t, via, f) }

// processesWith gives further flags to shmrun.
func processesWith(flags ...string) launcher {
	return func(t *testing.T, via transport, f func(*rank)) { startProcesses(t, via, f, flags, nil) }
}

// startProcesses starts each rank under wrapper, which may be empty.
func startProcesses(t *testing.T, via transport, f func(*rank), flags, wrapper []string) {
	if isRank {
		comm.Main(func(ctx context.Context, world *comm.Comm) error {
			f(newRank(ctx, world, via, engine.DefaultSizes))
			return nil
		})
		os.Exit(0)
	}
	needsShmrun(t)
	ranks := jobtest.Command(t, slices.Concat(flags, via.flags(), wrapper, thisTest(t))...)
	ranks.Env = append(ranks.Env, envRank+"=1")
	ranks.Run().Succeeded(t)
}

func needsShmrun(t *testing.T) {
	if testing.Short() {
		t.Skip("needs real processes")
	}
}

func (via transport) flags() []string {
	flags := []string{"-n", strconv.Itoa(len(via.layout))}
	if strings.Trim(via.layout, "A") != "" {
		flags = append(flags, "-simulate", "-H", strings.Join(strings.Split(via.layout, ""), ","))
	}
	if !via.singleCopy {
		flags = append(flags, "-x", job.EnvSingleCopy+"=off")
	}
	return flags
}

// thisTest is the command that runs t and no other test.
func thisTest(t *testing.T) []string {
	return []string{jobtest.Self(), "-test.run", "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"}
}

// work is n, less what a quicker run leaves out.
func work(n int) int { return n / jobtest.Thinning() }

// run stands in for "shmrun -n ranks" in the examples.
func run(ranks int, f func(context.Context, *comm.Comm) error) {
	layout, config := []rune(strings.Repeat("A", ranks)), collective.Config{Config: engine.Config{Sizes: engine.DefaultSizes}}
	ok(inprocess.Run(context.Background(), layout, config, func(ctx context.Context, world *collective.Comm) error {
		return f(ctx, (*comm.Comm)(world))
	}))
}
