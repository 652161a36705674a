package bench

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/launch/bench/floor"
	"github.com/shmcomm/shmcomm/internal/launch/bench/measure"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// defaultMemory is how large a host's send buffers, or its receive buffers, may get together,
// at sizes that the user did not ask for.
const defaultMemory int64 = 2 * spec.GiB

// launch is one job and all that it measures.
type launch struct {
	child.Job
	hosts     int
	bound     bool
	timesLine bool // its two ranks can tell near from far
	cases     []spec.Case
}

func (o *options) run(ctx context.Context, shmrun string, progress *output.Progress) (*report, error) {
	var launches []launch
	if ops := o.operations(); len(ops) > 0 {
		for _, ranks := range o.ranks {
			l, err := o.plan(ctx, shmrun, ranks, ops)
			if err != nil {
				return nil, err
			}
			launches = append(launches, l)
		}
	}
	result := &report{Machine: output.ThisMachine()}
	others := output.WatchOthers()
	for range o.count {
		if err := o.measureFloor(ctx, result, progress); err != nil {
			return nil, err
		}
		for _, l := range launches {
			outcome, err := l.run(ctx, progress)
			if err != nil {
				return nil, err
			}
			for i, c := range l.cases {
				encrypted := outcome.Encrypt && l.hosts > 1 && usesRanksLinks(c.Op)
				result.add(series{c.Op, l.Ranks, l.hosts, encrypted, l.bound, modeOf(o.mode)}, c.Bytes, outcome.Timings[i])
			}
		}
	}
	result.Busy = others()
	result.markDistances()
	return result, nil
}

func (l launch) run(ctx context.Context, progress *output.Progress) (child.Outcome, error) {
	if l.timesLine {
		path, err := child.LineFile()
		if err != nil {
			return child.Outcome{}, err
		}
		defer os.Remove(path)
		l.Args = append(slices.Clone(l.Args), spec.LineFlag+path)
	}
	return l.Run(ctx, l.cases, progress, func(i int) {
		c := l.cases[i]
		progress.Show(fmt.Sprintf("%s on %d ranks", c.Op, l.Ranks), fmt.Sprintf("%s (%d of %d)", spec.FormatSize(c.Bytes), i+1, len(l.cases)))
	})
}

// usesRanksLinks is false for a benchmark that times a local connection of its own.
func usesRanksLinks(name string) bool {
	op, err := measure.Find(name)
	return err == nil && !op.OneHost
}

// operations are the chosen benchmarks that need ranks.
func (o *options) operations() []*measure.Operation {
	var ops []*measure.Operation
	for _, name := range o.benchmarks {
		if op, err := measure.Find(name); err == nil {
			ops = append(ops, op)
		}
	}
	return ops
}

// plan asks the launcher where it would put the ranks, which also has it check
// its flags before anything is measured.
func (o *options) plan(ctx context.Context, shmrun, ranks string, ops []*measure.Operation) (launch, error) {
	flags := slices.Clone(o.launch)
	if ranks != "" {
		flags = append(flags, "-n", ranks)
	}
	placement, err := child.Output(ctx, nil, child.Shmrun(shmrun, 0, append(flags, "-dry-run")...).Args...)
	if err != nil {
		return launch{}, err
	}
	total, fullest, ranksOn := 0, 0, map[string]int{}
	for line := range strings.Lines(placement) {
		_, host, _ := strings.Cut(strings.TrimSpace(line), " ")
		ranksOn[host]++
		total, fullest = total+1, max(fullest, ranksOn[host])
	}
	if o.given["simulate"] == "true" {
		fullest = total
	}

	binding, chosen := o.given["bind-to"]
	if !chosen && fullest <= sys.UsableCPUs() {
		binding = "core"
		flags = append(flags, "-bind-to", binding)
	}
	l := launch{Job: child.Shmrun(shmrun, total, flags...), hosts: len(ranksOn), bound: strings.EqualFold(binding, "core")}
	// The ranks must see this machine's files, and each spin on a CPU of its own.
	here, _ := os.Hostname()
	l.timesLine = total == 2 && max(ranksOn[here], ranksOn["localhost"]) == 2 && l.bound && sys.UsableCPUs() >= 2
	l.cases, err = o.cases(ops, total, fullest)
	return l, err
}

func (o *options) cases(ops []*measure.Operation, ranks, ranksOnHost int) ([]spec.Case, error) {
	var cases []spec.Case
	for _, op := range ops {
		c := o.mode
		c.Op, c.Lockstep = op.Name, c.Lockstep || c.Rewrite || op.RunsAhead
		for _, size := range o.sizes {
			c.Bytes = op.Fit(size)
			if !o.exactSizes && int64(op.BufferSize(c.Bytes, ranks))*int64(ranksOnHost) > defaultMemory {
				break
			}
			if err := op.Admits(c.Bytes, ranks); err != nil {
				return nil, output.Usagef("%w", err)
			}
			if len(cases) == 0 || cases[len(cases)-1] != c {
				cases = append(cases, c)
			}
		}
	}
	if len(cases) > spec.MaxCases {
		return nil, output.Usagef("%d benchmarks and sizes are too many: the limit is %d", len(cases), spec.MaxCases)
	}
	return cases, nil
}

func (o *options) measureFloor(ctx context.Context, result *report, progress *output.Progress) error {
	if slices.Contains(o.benchmarks, memcpy) {
		for _, size := range o.sizes {
			if err := ctx.Err(); err != nil {
				return err
			}
			progress.Show(memcpy, spec.FormatSize(size))
			result.add(series{Benchmark: memcpy}, size, floor.Copy(size, o.mode.Budget))
		}
	}
	if !slices.Contains(o.benchmarks, cacheLine) {
		return nil
	}
	timing, err := floor.CacheLine(o.mode.Budget)
	switch {
	case err == nil:
		result.add(series{Benchmark: cacheLine}, 0, timing)
	case len(o.benchmarks) == 1:
		return err
	default:
		fmt.Fprintf(progress, "leaving out %s: %v\n", cacheLine, err)
	}
	return nil
}
