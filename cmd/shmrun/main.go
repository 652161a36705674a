// Shmrun starts a program as the ranks of a parallel job, on one host or many.
//
//	shmrun -n 4 ./solver input.mtx
//
// "shmrun -help-all" lists the flags, and docs/shmrun.md is the manual.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/shmcomm/shmcomm/internal/launch"
	"github.com/shmcomm/shmcomm/internal/launch/agent"
	"github.com/shmcomm/shmcomm/internal/launch/bench"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
)

// usageCode is the exit code for a job that was refused before it started.
const usageCode = 2

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, usage)
		return usageCode
	}
	switch args[0] {
	case wire.AgentFlag:
		if err := agent.Serve(); err != nil {
			return complain(err, 1)
		}
		return 0
	case "bench":
		return bench.Main(args[1:])
	case "-help-all", "--help-all":
		return show(allUsage)
	case "info", "-version", "--version":
		return show(launch.Info())
	}
	return runJob(args)
}

// runJob runs an ordinary command line and returns its exit code.
func runJob(args []string) int {
	code := 0
	opts, err := parseFlags(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return show(usage)
	case err == nil && opts.dryRun:
		err = launch.DryRun(&opts.Config, os.Stdout)
	case err == nil:
		code, err = launch.Run(&opts.Config)
	}
	if err != nil {
		return complain(err, usageCode)
	}
	return code
}

// show prints text and returns the exit code.
func show(text string) int {
	if _, err := fmt.Print(text); err != nil {
		return complain(err, 1)
	}
	return 0
}

func complain(err error, code int) int {
	fmt.Fprintln(os.Stderr, "shmrun:", err)
	return code
}
