package spawn_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/job/session"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/spawn"
)

const (
	envPart  = "SPAWN_TEST_PART"  // the entry of parts that workers run
	envEarly = "SPAWN_TEST_EARLY" // the entry of early that a process runs before Worker
)

type part = func(context.Context, *comm.Comm) error

// Each file adds to these.
var (
	parts    = map[string]part{"": sumSquares, "sum": sum}
	early    = map[string]func(){"": func() {}}
	programs = map[string]func(){}
)

func TestMain(m *testing.M) {
	// No outcome may depend on a timer, unless its test shortens that.
	session.AbortGrace, *spawn.CauseWait, *spawn.KillDelay = time.Hour, time.Hour, time.Hour
	os.Setenv("GORACE", "atexit_sleep_ms=0 "+strings.TrimPrefix(os.Getenv("GORACE"), "atexit_sleep_ms=0 "))
	early[os.Getenv(envEarly)]()
	spawn.Worker(parts[os.Getenv(envPart)])
	jobtest.Main(m, programs)
}

func shorten(t *testing.T, timer *time.Duration) {
	was := *timer
	*timer = time.Millisecond
	t.Cleanup(func() { *timer = was })
}

// run has every rank run the named part.
func run(t *testing.T, n int, name string) error {
	t.Helper()
	return lead(t.Context(), t, n, name, parts[name])
}

// lead gives rank 0 a part of its own, and checks that no worker is left.
func lead(ctx context.Context, t *testing.T, n int, name string, own part) error {
	t.Helper()
	t.Setenv(envPart, name)
	defer func() {
		if left := children(os.Getpid()); len(left) > 0 {
			t.Errorf("workers are left: %v", left)
		}
	}()
	return spawn.Run(ctx, n, own)
}

// children includes those that have exited and are not yet reaped.
func children(parent int) []sys.Process {
	return slices.DeleteFunc(sys.Processes(), func(p sys.Process) bool { return p.Parent != parent })
}

// program prepares a process of its own for an entry of programs.
func program(t *testing.T, name string, env ...string) *jobtest.Job {
	j := jobtest.Launcher(t, jobtest.Self(), name)
	j.Env = append(j.Env, env...)
	return j
}

// must is for programs, which have no test to fail.
func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// sum checks that the world has each rank once.
func sum(ctx context.Context, world *comm.Comm) error {
	got, err := coll.AllreduceValue(ctx, world, 1<<world.Rank(), coll.Sum)
	if err == nil && got != 1<<world.Size()-1 {
		return fmt.Errorf("%d ranks gave %b", world.Size(), got)
	}
	return err
}

// enter returns on rank 0 once every rank runs its part, and on the others at once.
func enter(ctx context.Context, world *comm.Comm) error {
	if world.Rank() != 0 {
		return comm.SendValue(ctx, world, os.Getpid(), 0, 0)
	}
	_, err := workerIDs(ctx, world)
	return err
}

// workerIDs is rank 0's side of enter.
func workerIDs(ctx context.Context, world *comm.Comm) (pids []int, _ error) {
	for rank := 1; rank < world.Size(); rank++ {
		pid, _, err := comm.RecvValue[int](ctx, world, rank, 0)
		if err != nil {
			return nil, err
		}
		pids = append(pids, pid)
	}
	return pids, nil
}

func die(sig syscall.Signal) error {
	_ = syscall.Kill(os.Getpid(), sig)
	return hang()
}

func hang() error {
	time.Sleep(time.Hour)
	return errors.New("woke up")
}

func wantBlame(t *testing.T, err error, rank int, text string) {
	t.Helper()
	if op, ok := err.(*comm.OpError); !ok || op.Op != "spawn.Run" || op.Rank != 0 || op.Peer != rank || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %#v\n%[1]v\nwant rank %d blamed, with %q", err, rank, text)
	}
}
