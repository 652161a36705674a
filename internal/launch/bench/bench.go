// Package bench is "shmrun bench". The process that the user starts only drives:
// it runs the shmrun binary again as a launcher, whose ranks are that binary too,
// and reads the timings that rank 0 prints.
package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/launch/bench/child"
	"github.com/shmcomm/shmcomm/internal/launch/bench/compare"
	"github.com/shmcomm/shmcomm/internal/launch/bench/cores"
	"github.com/shmcomm/shmcomm/internal/launch/bench/measure"
	"github.com/shmcomm/shmcomm/internal/launch/bench/output"
	"github.com/shmcomm/shmcomm/internal/launch/bench/spec"
	"github.com/shmcomm/shmcomm/internal/launch/bench/write"
)

// Exit codes.
const (
	failed      = 1
	misused     = 2
	interrupted = 130
)

// rankModes are the words that make the process a rank of one of the commands.
var rankModes = map[string]func(context.Context, *comm.Comm, []string) error{
	child.RankMode: beRank,
	cores.RankMode: cores.BeRank,
	write.RankMode: write.BeRank,
}

// Main runs the words after "shmrun bench", and returns the exit code. It needs
// what each job prints, so it launches in a child process and not in this one.
func Main(args []string) int {
	if len(args) > 0 && rankModes[args[0]] != nil {
		comm.Main(func(ctx context.Context, world *comm.Comm) error { return rankModes[args[0]](ctx, world, args[1:]) })
		return 0
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err := drive(ctx, args, os.Stdout, output.NewProgress(os.Stderr))
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if ctx.Err() != nil {
		return interrupted
	}
	fmt.Fprintln(os.Stderr, "shmrun bench:", err)
	if errors.As(err, new(output.UsageError)) {
		return misused
	}
	return failed
}

func drive(ctx context.Context, args []string, stdout io.Writer, progress *output.Progress) error {
	defer progress.Clear()
	shmrun, err := os.Executable()
	if err != nil {
		return err
	}
	if len(args) > 0 && args[0] == "compare" {
		return compare.Run(ctx, shmrun, args[1:], stdout, progress)
	}
	if len(args) > 0 && args[0] == "cores" {
		return cores.Run(ctx, shmrun, args[1:], stdout, progress)
	}
	if len(args) > 0 && args[0] == "write" {
		return write.Run(ctx, shmrun, args[1:], stdout, progress)
	}
	o, err := parse(args, stdout)
	if err != nil {
		return err
	}
	result, err := o.run(ctx, shmrun, progress)
	if err != nil {
		return err
	}
	progress.Clear()
	return o.results.Write(stdout, result)
}

func beRank(ctx context.Context, world *comm.Comm, args []string) (err error) {
	linePath := ""
	if len(args) > 0 && strings.HasPrefix(args[0], spec.LineFlag) {
		linePath, args = args[0][len(spec.LineFlag):], args[1:]
	}
	cases := make([]spec.Case, len(args))
	for i, arg := range args {
		cases[i], err = spec.ParseCase(arg)
		if err != nil {
			return err
		}
	}
	return measure.Run(ctx, world, cases, linePath, os.Stdout)
}
