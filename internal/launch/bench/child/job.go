// Package child starts ranks through a launcher, ours or an MPI's, and collects
// the timings that they print.
package child

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
)

// RankMode is the word after "shmrun bench" that makes the process a rank.
const RankMode = "rank"

// grace is how long a launcher gets to end its ranks once it is told to.
const grace = 5 * time.Second

// Job is a command line that starts ranks, less the cases at its end.
type Job struct {
	Args  []string
	Env   []string // added to the environment
	Ranks int      // that must form the job
	CPUs  []int    // to confine it to; nil leaves it free
}

// Shmrun is the job in which the shmrun binary at path launches itself.
func Shmrun(path string, ranks int, flags ...string) Job {
	return Job{Args: slices.Concat([]string{path}, flags, []string{path, "bench", RankMode}), Ranks: ranks}
}

// An Outcome is what one launch gave.
type Outcome struct {
	spec.Header
	Timings []spec.Timing
	Elapsed time.Duration // from the launcher's start to its end
}

// Run measures the cases in one launch. It calls begun with the index of each
// case as its turn comes, and copies whatever else the job prints to chatter.
func (j Job) Run(ctx context.Context, cases []spec.Case, chatter io.Writer, begun func(int)) (Outcome, error) {
	args := slices.Clone(j.Args)
	for _, c := range cases {
		args = append(args, c.String())
	}
	cmd := Command(ctx, args, j.Env)
	printed, stdout := io.Pipe()
	cmd.Stdout, cmd.Stderr = stdout, stdout
	var elapsed time.Duration
	go func() { // when it closes the pipe, the reader below may use elapsed
		stdout.CloseWithError(Confined(j.CPUs, func() error {
			start := time.Now()
			err := cmd.Run()
			elapsed = time.Since(start)
			return err
		}))
	}()

	var header spec.Header
	var timings []spec.Timing
	for lines := bufio.NewReader(printed); ; {
		line, err := lines.ReadBytes('\n')
		var report struct {
			spec.Header
			spec.Timing
		}
		// A launcher may put a tag before the line.
		start := max(bytes.IndexByte(line, '{'), 0)
		switch valid := json.Unmarshal(line[start:], &report) == nil; {
		case valid && report.Ranks > 0:
			header = report.Header
		case valid && report.Calls > 0:
			timings = append(timings, report.Timing)
		default:
			chatter.Write(line)
		}
		switch {
		case err == nil && len(timings) < len(cases):
			begun(len(timings))
		case err == nil:
		case ctx.Err() != nil:
			return Outcome{}, context.Cause(ctx)
		case err != io.EOF:
			return Outcome{}, fmt.Errorf("the ranks failed: %w", err)
		case header.Ranks != j.Ranks:
			return Outcome{}, fmt.Errorf("the launcher formed a job of %d ranks, not %d", header.Ranks, j.Ranks)
		case len(timings) != len(cases):
			return Outcome{}, fmt.Errorf("the ranks reported %d timings, not %d", len(timings), len(cases))
		default:
			return Outcome{header, timings, elapsed}, nil
		}
	}
}

// Command prepares a child that ends with ctx, or with the thread that starts it.
func Command(ctx context.Context, args, env []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = grace
	endWithParent(cmd)
	return cmd
}

// Output runs a short command. If it fails, the error holds what it printed.
func Output(ctx context.Context, env []string, args ...string) (string, error) {
	out, err := Command(ctx, args, env).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s: %w\n%s", args[0], err, strings.TrimSpace(string(exit.Stderr)))
	}
	return string(out), err
}

// WhileBusy calls f while one more process burns all the time it can get on the CPUs.
func WhileBusy(ctx context.Context, on []int, f func() error) error {
	return Confined(on, func() error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		cmd := Command(ctx, []string{"sh", "-c", "while :; do :; done"}, nil)
		if err := cmd.Start(); err != nil {
			return err
		}
		err := f()
		stop()
		cmd.Wait() // it can only report the signal that ended it
		return err
	})
}

// Confined calls f on a thread that is kept to the CPUs, as its children then are.
func Confined(to []int, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if to != nil {
		release, err := confineThread(to)
		if err != nil {
			return err
		}
		return errors.Join(f(), release())
	}
	return f()
}
