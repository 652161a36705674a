package measure

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// everyCase runs each operation in batches, and in lockstep with every option.
func everyCase() []spec.Case {
	var cases []spec.Case
	for _, op := range Operations {
		plain := spec.Case{Op: op.Name, Bytes: op.Fit(13), Budget: time.Microsecond, Tail: true}
		cases = append(cases, plain)
		if op.Name != "backlog" { // it is slow to set up, and otherwise the same as latency
			cases = append(cases, spec.Case{Op: op.Name, Bytes: op.Fit(1001), Budget: time.Microsecond, Tail: true,
				Lockstep: true, Rewrite: true, CheckEach: true, Alloc: true, Rotate: true})
		}
	}
	return cases
}

func TestEveryOperationIsTimedAndChecked(t *testing.T) {
	for _, layout := range []string{"AA", "ABA"} {
		t.Run(layout, func(t *testing.T) {
			cases := everyCase()
			if layout != "AA" && !jobtest.Thorough() { // the backlog is slow to send between hosts
				cases = slices.DeleteFunc(cases, func(c spec.Case) bool { return c.Op == "backlog" })
			}
			var out bytes.Buffer
			onRanks(t, layout, func(ctx context.Context, c *comm.Comm) error {
				return Run(ctx, c, cases, "", &out)
			})
			lines := json.NewDecoder(&out)
			var header spec.Header
			if err := lines.Decode(&header); err != nil || header.Ranks != len(layout) {
				t.Fatalf("header %+v, %v", header, err)
			}
			for _, c := range cases {
				var got spec.Timing
				if err := lines.Decode(&got); err != nil {
					t.Fatal(c, err)
				}
				// The mean over ranks cannot pass the slowest rank's, but for rounding.
				if got.Calls < minBlocks || got.Mean > got.Slowest*1.001 {
					t.Errorf("%v: %+v", c, got)
				}
				checkTail(t, c, got)
			}
		})
	}
}

// checkTail wants a tail just where each call was timed, and then of all the calls.
func checkTail(t *testing.T, c spec.Case, got spec.Timing) {
	t.Helper()
	roundTrips := []string{"latency", "wildcard", "backlog", "latencyvalue", "conntrip", "sockettrip"}
	var counted int64
	for _, bin := range got.Histogram {
		counted += bin.Count
	}
	wanted := c.Lockstep || slices.Contains(roundTrips, c.Op)
	if wanted && counted == 0 || counted > 0 && (counted != got.Calls || got.Median > got.Max || got.Mean > got.Max*1.001) {
		t.Errorf("%v has the tail %+v", c, got)
	}
	if !c.Lockstep && c.Op == "barrier" && (counted > 0 || got.Max > 0) {
		t.Errorf("%v ran in batches, yet has the tail %+v", c, got)
	}
}

// Without this, a check that passed everything would go unnoticed.
func TestChecksCatchACallThatDoesNothing(t *testing.T) {
	for _, op := range Operations {
		if op.dataless || op.Name == "backlog" {
			continue
		}
		errs := make([]error, 2)
		onRanks(t, strings.Repeat("A", len(errs)), func(ctx context.Context, c *comm.Comm) error {
			r := &rank{ctx: ctx, world: c, self: c.Rank(), size: c.Size()}
			trial, err := r.begin(spec.Case{Op: op.Name, Bytes: op.Fit(1)})
			if err != nil {
				return err
			}
			if err := trial.call(trial); err != nil { // leaves a result that was right once
				return err
			}
			trial.call = idle
			errs[c.Rank()] = trial.end()
			return nil
		})
		if !strings.Contains(fmt.Sprint(errs), "wrong result") {
			t.Errorf("%s: the checks gave %v", op.Name, errs)
		}
	}
}

func TestBlocksGrowQuicklyAndShrinkSlowly(t *testing.T) {
	for _, test := range []struct {
		n    int
		wall float64
		want int
	}{{1, 1, maxGrowth}, {100, 500, 200}, {100, 1e9, 50}, {1, 1e9, 1}, {400, 0, 1000}} {
		if got := resize(test.n, test.wall, 1000, 1000); got != test.want {
			t.Errorf("after %d calls in %v ns: %d, want %d", test.n, test.wall, got, test.want)
		}
	}
}

func TestTimedLoopsDoNotAllocate(t *testing.T) {
	loops := map[string]loop{"batch": (*trial).batch, "lockstep": (*trial).lockstep, "trips": (*trial).trips}
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		r := &rank{ctx: ctx, world: c, size: 1}
		trial, err := r.begin(spec.Case{Op: "allreduce", Bytes: 64, Rewrite: true, Rotate: true})
		if err != nil {
			return err
		}
		for name, run := range loops {
			if n := testing.AllocsPerRun(100, func() { _, err = trial.block(run, 10) }); n > 0 || err != nil {
				t.Errorf("%s: %v allocations a block, %v", name, n, err)
			}
		}
		return nil
	})
}

// onRanks stands in for commtest, whose race check would report that a stream's receives share one buffer.
func onRanks(t *testing.T, layout string, f func(context.Context, *comm.Comm) error) {
	conformance.Job{Layout: layout, Sizes: engine.DefaultSizes, Timed: true}.Test(t, f)
}
