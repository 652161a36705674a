// Package cores is "shmrun bench cores": the latency between each pair of this
// machine's CPUs, for a cache line and for a message.
package cores

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/launch/bench/measure"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
	"github.com/shmcomm/shmcomm/internal/sys"
)

const usage = `usage: shmrun bench cores [flags]

Times a cache line and an 8-byte message, one way, between each pair of CPUs.

  shmrun bench cores -o cores.svg
  taskset -c 0-15 shmrun bench cores

`

// RankMode is the word after "shmrun bench" that makes the process one of this command's ranks.
const RankMode = "cores-rank"

const (
	maxCPUs = 512
	// A pair's budget shrinks from the longest until the run fits in runTime.
	longestBudget  = 100 * time.Millisecond
	shortestBudget = time.Millisecond
	runTime        = 50 * time.Second
)

// task is what the driver asks of the ranks, as JSON in one argument.
type task struct {
	CPUs   []int
	Budget time.Duration
	Line   string
}

// pairs has each CPU with every one before it. The first pair comes again at the
// end, to show whether the CPUs stayed where they were.
func (t task) pairs() (pairs [][2]int) {
	for i, cpu := range t.CPUs {
		for _, before := range t.CPUs[:i] {
			pairs = append(pairs, [2]int{cpu, before})
		}
	}
	return append(pairs, pairs[0])
}

func defaultBudget(pairs int) time.Duration {
	budget := longestBudget
	for budget > shortestBudget && time.Duration(pairs)*measure.PairCost(budget) > runTime {
		budget = max(budget*9/10, shortestBudget)
	}
	return budget
}

func checkCPUs(allowed, usable int) error {
	switch {
	case usable < 2:
		return fmt.Errorf("cores needs 2 usable CPUs, and has %d", usable)
	case allowed > maxCPUs:
		return fmt.Errorf("%d CPUs are too many: choose up to %d with taskset", allowed, maxCPUs)
	}
	return nil
}

// Run is the whole command. shmrun is the path of the launcher's binary.
func Run(ctx context.Context, shmrun string, args []string, stdout io.Writer, progress *output.Progress) error {
	var t task
	flags := flag.NewFlagSet("cores", flag.ContinueOnError)
	flags.Func("time", "time each pair for this `long` (default up to 100ms, to end within a minute)", func(text string) (err error) {
		if t.Budget, err = time.ParseDuration(text); err != nil {
			return err
		}
		return output.CheckEffort(t.Budget, "", 1)
	})
	results := output.Flags(flags, formats)
	words, err := output.Parse(flags, args, usage, stdout)
	if err != nil {
		return err
	}
	if len(words) > 0 {
		return output.Usagef("cores takes only flags, not %q", words[0])
	}
	allowed := sys.AllowedCPUs()
	if err := checkCPUs(len(allowed), sys.UsableCPUs()); err != nil {
		return err
	}

	r := &report{Machine: output.ThisMachine(), CPUs: locate(os.DirFS("/"), allowed)}
	t.CPUs = r.numbers()
	if t.Budget == 0 {
		t.Budget = defaultBudget(len(t.pairs()))
	}
	if t.Line, err = child.LineFile(); err != nil {
		return err
	}
	defer os.Remove(t.Line)
	others := output.WatchOthers()
	timings, err := t.launch(ctx, shmrun, progress)
	if err != nil {
		return err
	}
	r.Busy = others()
	r.fill(timings)
	progress.Clear()
	return results.Write(stdout, r)
}

// launch returns a timing for each of t.pairs.
func (t task) launch(ctx context.Context, shmrun string, progress *output.Progress) ([]spec.Timing, error) {
	arg, err := json.Marshal(t)
	if err != nil {
		return nil, err
	}
	// Naming the host keeps the ranks here inside an allocation.
	cmd := child.Command(ctx, []string{shmrun, "-H", "localhost:2", "-stdin", "none", shmrun, "bench", RankMode, string(arg)}, nil)
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	printed, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	timings, lines := make([]spec.Timing, len(t.pairs())), json.NewDecoder(printed)
	for i := 0; i < len(timings) && err == nil; i++ {
		progress.Show(fmt.Sprintf("cores on %d CPUs", len(t.CPUs)), fmt.Sprintf("%d%%", 100*i/len(timings)))
		err = lines.Decode(&timings[i])
	}
	io.Copy(io.Discard, printed) // so that no rank is left waiting to write
	if err := cmd.Wait(); err != nil {
		return nil, fmt.Errorf("the ranks failed: %w\n%s", err, bytes.TrimSpace(complaints.Bytes()))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the ranks' timings: %w", err)
	}
	return timings, nil
}

// BeRank is a rank's part. args are the words after RankMode.
func BeRank(ctx context.Context, world *comm.Comm, args []string) error {
	var t task
	if len(args) != 1 || json.Unmarshal([]byte(args[0]), &t) != nil || len(t.CPUs) < 2 {
		return fmt.Errorf("%q is not a task of shmrun bench cores", args)
	}
	return measure.Pairs(ctx, world, t.pairs(), t.Budget, t.Line, os.Stdout)
}
