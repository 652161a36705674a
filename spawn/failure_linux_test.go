package spawn_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/job/boot"
	"github.com/shmcomm/shmcomm/spawn"
	"github.com/shmcomm/shmcomm/spmd"
)

type quotaError struct{ Limit int }

func (e *quotaError) Error() string { return fmt.Sprint("over the quota of ", e.Limit) }

var errSaving = fmt.Errorf("saving: %w, %w", &quotaError{7}, fs.ErrPermission)

// failures are the ways in which rank 2 fails, with what the error must say and be.
var failures = map[string]struct {
	fail func(*comm.Comm) error
	text string
	is   error
}{
	"error":   {func(*comm.Comm) error { return errSaving }, "rank 2 failed: saving: over the quota of 7", fs.ErrPermission},
	"abort":   {func(c *comm.Comm) error { c.Abort(errSaving); return nil }, "over the quota of 7", fs.ErrPermission},
	"panic":   {func(*comm.Comm) error { panic("out of cheese") }, "rank 2 failed: panic: out of cheese\n\ngoroutine ", nil},
	"Goexit":  {func(*comm.Comm) error { runtime.Goexit(); return nil }, "runtime.Goexit", nil},
	"exit 3":  {func(*comm.Comm) error { os.Exit(3); return nil }, "rank 2 exited with code 3", comm.ErrPeerGone},
	"exit 0":  {func(*comm.Comm) error { os.Exit(0); return nil }, "rank 2 exited before its function returned", comm.ErrPeerGone},
	"SIGKILL": {func(*comm.Comm) error { return die(syscall.SIGKILL) }, "rank 2 was killed by SIGKILL", comm.ErrPeerGone},
	"SIGTERM": {func(*comm.Comm) error { return die(syscall.SIGTERM) }, "rank 2 was killed by SIGTERM", comm.ErrPeerGone},
}

// reactions are what the other ranks do meanwhile.
var reactions = map[string]part{
	"barrier":   func(ctx context.Context, c *comm.Comm) error { return coll.Barrier(ctx, c) },
	"idle":      func(ctx context.Context, _ *comm.Comm) error { <-ctx.Done(); return errors.New("gave up") },
	"own words": func(ctx context.Context, c *comm.Comm) error { return fmt.Errorf("%v", coll.Barrier(ctx, c)) },
}

const envMarks = "SPAWN_TEST_MARKS"

func init() {
	comm.Register[*quotaError]()
	for how, f := range failures {
		for reaction, react := range reactions {
			parts[how+","+reaction] = func(ctx context.Context, world *comm.Comm) error {
				if world.Rank() == 2 {
					return f.fail(world)
				}
				return react(ctx, world)
			}
		}
	}
	parts["nothing"] = nothing
	parts["idle"] = reactions["idle"]
	parts["agree"] = func(ctx context.Context, world *comm.Comm) error {
		return spmd.Agree(ctx, world, map[int]error{2: errSaving}[world.Rank()])
	}
	parts["await"] = awaitEnd
	parts["close, await"] = func(ctx context.Context, world *comm.Comm) error {
		if err := errors.Join(enter(ctx, world), world.Close()); err != nil {
			return err
		}
		return markEnd(ctx, world.Rank())
	}
	parts["die after rank 0"] = func(ctx context.Context, world *comm.Comm) error {
		if world.Rank() == 1 {
			_, _, _ = comm.RecvValue[int](ctx, world, 0, 0)
			return die(syscall.SIGKILL)
		}
		return markEnd(ctx, world.Rank())
	}
	parts["stay"] = stay
	early["exit"] = func() { os.Exit(0) }
	early["crash"] = func() { os.Exit(5) }
	early["hang"] = func() {
		if boot.Worker() != nil {
			fmt.Print(os.Getenv("SPAWN_TEST_SAY"))
			_ = hang()
		}
	}
	early["forget"] = func() {
		err := spawn.Run(context.Background(), 2, nothing)
		fmt.Println(errors.Is(err, comm.ErrInvalid), err)
		os.Exit(0)
	}
}

func awaitEnd(ctx context.Context, world *comm.Comm) error {
	_ = enter(ctx, world) // if it fails, ctx is about to end
	return markEnd(ctx, world.Rank())
}

func markEnd(ctx context.Context, rank int) error {
	<-ctx.Done()
	return os.WriteFile(filepath.Join(os.Getenv(envMarks), strconv.Itoa(rank)), nil, 0o666)
}

// wantMarks checks, as the test ends, that the contexts of so many ranks have ended.
func wantMarks(t *testing.T, n int) {
	dir := t.TempDir()
	t.Setenv(envMarks, dir)
	t.Cleanup(func() {
		if marks, _ := os.ReadDir(dir); len(marks) != n {
			t.Errorf("these ranks saw their context end: %v; want %d", marks, n)
		}
	})
}

// stay never returns. Rank 1 stops, and the rest spin.
func stay(ctx context.Context, world *comm.Comm) error {
	if err := enter(ctx, world); err != nil {
		return err
	}
	if world.Rank() == 1 {
		return die(syscall.SIGSTOP)
	}
	for {
		runtime.Gosched()
	}
}

func TestTheErrorIsTheRootCause(t *testing.T) {
	for how, f := range failures {
		for reaction := range reactions {
			t.Run(how+","+reaction, func(t *testing.T) {
				err := run(t, 3, how+","+reaction)
				wantBlame(t, err, 2, f.text)
				if f.is != nil && !errors.Is(err, f.is) {
					t.Errorf("%v is not %v", err, f.is)
				}
				if quota, ok := errors.AsType[*quotaError](err); f.is == fs.ErrPermission && (!ok || quota.Limit != 7) {
					t.Errorf("%v has lost its registered type", err)
				}
			})
		}
	}
}

func TestAnAgreedFailureIsItsOwners(t *testing.T) {
	err := run(t, 3, "agree")
	wantBlame(t, err, 2, "rank 2 failed: saving")
	if !errors.Is(err, fs.ErrPermission) {
		t.Errorf("%v has lost its kind", err)
	}
}

func TestAWorkerThatLeavesTooSoonIsAtFault(t *testing.T) {
	err := lead(t.Context(), t, 2, "nothing", enter)
	wantBlame(t, err, 1, "rank 1 left the job while other ranks still needed it")
	if !errors.Is(err, comm.ErrPeerGone) {
		t.Errorf("%v is not ErrPeerGone", err)
	}
}

func TestRankZerosErrorEndsEveryContextAndIsKeptAsItIs(t *testing.T) {
	wantMarks(t, 3)
	own := errors.New("unregistered")
	err := lead(t.Context(), t, 4, "await", func(context.Context, *comm.Comm) error { return own })
	wantBlame(t, err, 0, "spawn.Run: rank 0 failed: unregistered")
	if !errors.Is(err, own) {
		t.Errorf("%v has lost its identity", err)
	}
}

func TestRankZerosPanicIsAnErrorAndLeavesNoWorker(t *testing.T) {
	wantMarks(t, 2)
	err := lead(t.Context(), t, 3, "await", func(context.Context, *comm.Comm) error { panic("out of cheese") })
	wantBlame(t, err, 0, "panic: out of cheese")
}

func TestRankZerosGoexitLeavesNoWorker(t *testing.T) {
	wantMarks(t, 2)
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		err := lead(t.Context(), t, 3, "await", func(context.Context, *comm.Comm) error { runtime.Goexit(); return nil })
		t.Errorf("Run returned %v", err)
	}()
	<-exited
}

func TestTheEndOfTheContextEndsEveryRanksAndIsTheError(t *testing.T) {
	for _, name := range []string{"await", "close, await"} {
		t.Run(name, func(t *testing.T) {
			wantMarks(t, 3)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			err := lead(ctx, t, 3, name, func(ctx context.Context, world *comm.Comm) error {
				if err := enter(ctx, world); err != nil {
					t.Error(err)
				}
				cancel()
				return errors.Join(markEnd(ctx, 0), errors.New("gave up"))
			})
			if err != context.Canceled {
				t.Errorf("got %v", err)
			}
		})
	}
}

// The launcher may see the context end before it has heard that any rank has started.
func TestAContextThatEndsAsRankZeroBeginsKillsNoWorker(t *testing.T) {
	wantMarks(t, 2)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := lead(ctx, t, 3, "await", func(context.Context, *comm.Comm) error { cancel(); return nil }); err != context.Canceled {
		t.Errorf("got %v", err)
	}
}

type countingContext struct {
	context.Context
	looks atomic.Int64
}

func (c *countingContext) Done() <-chan struct{} {
	c.looks.Add(1)
	return c.Context.Done()
}

func TestAContextThatEndsAfterAFailureIsNeitherTheErrorNorPolled(t *testing.T) {
	inner, cancel := context.WithCancel(t.Context())
	defer cancel()
	ctx := &countingContext{Context: inner}
	err := lead(ctx, t, 2, "idle", func(_ context.Context, world *comm.Comm) error {
		world.Abort(errSaving)
		for len(children(os.Getpid())) > 0 {
			runtime.Gosched()
		}
		cancel()
		time.Sleep(20 * time.Millisecond) // for a launcher that spins to show it
		return nil
	})
	wantBlame(t, err, 0, "saving")
	if looks := ctx.looks.Load(); looks > 100 {
		t.Errorf("Run looked at the context %d times", looks)
	}
}

func TestAContextThatHasEndedStartsNothing(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	err := lead(ctx, t, 2, "sum", func(context.Context, *comm.Comm) error { panic("it ran") })
	if err != context.DeadlineExceeded {
		t.Errorf("got %v", err)
	}
}

func TestADeathEndsContextsAfterRankZeroHasReturned(t *testing.T) {
	wantMarks(t, 1)
	wantBlame(t, lead(t.Context(), t, 3, "die after rank 0", nothing), 1, "SIGKILL")
}

func TestWorkersThatStayAreKilled(t *testing.T) {
	shorten(t, spawn.KillDelay)
	err := lead(t.Context(), t, 3, "stay", func(ctx context.Context, world *comm.Comm) error {
		return errors.Join(enter(ctx, world), errSaving)
	})
	wantBlame(t, err, 0, "saving")
}

func TestWorkersAreKilledWhileRankZeroStays(t *testing.T) {
	shorten(t, spawn.CauseWait)
	shorten(t, spawn.KillDelay)
	err := lead(t.Context(), t, 3, "stay", func(ctx context.Context, world *comm.Comm) error {
		err := enter(ctx, world)
		world.Abort(errSaving)
		for len(children(os.Getpid())) > 0 {
			runtime.Gosched()
		}
		return err
	})
	wantBlame(t, err, 0, "saving")
}

func init() {
	parts["leave a child"] = func(context.Context, *comm.Comm) error {
		child := exec.Command(os.Args[0], "hang")
		return errors.Join(child.Start(), errSaving)
	}
	programs["hang"] = func() { must(hang()) }
	programs["run"] = func() { must(spawn.Run(context.Background(), 3, parts[os.Getenv(envPart)])) }
	programs["lead"] = func() { must(spawn.Run(context.Background(), 3, reactions["idle"])) }
}

func TestAFailedJobLeavesNothingOfAWorkersGroup(t *testing.T) {
	program(t, "lead", envPart+"=leave a child").Run().Ended(t, 1, "saving")
}

func TestAWorkerThatEndsBeforeWorkerFailsTheJob(t *testing.T) {
	for name, text := range map[string]string{"exit": "rank 1 exited without calling spawn.Worker", "crash": "rank 1 exited with code 5"} {
		t.Setenv(envEarly, name)
		wantBlame(t, run(t, 2, "sum"), 1, text)
	}
}

func TestTheContextEndsAStartThatHangs(t *testing.T) {
	t.Setenv(envEarly, "hang")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for len(children(os.Getpid())) < 2 && ctx.Err() == nil {
			runtime.Gosched()
		}
	}()
	if err := lead(ctx, t, 3, "sum", sum); err != context.Canceled {
		t.Errorf("got %v", err)
	}
}

func TestAWorkerThatCannotBeStartedIsNamed(t *testing.T) {
	t.Setenv("TOO_LONG", fmt.Sprintf("%*s", 32*os.Getpagesize(), ""))
	err := run(t, 3, "sum")
	wantBlame(t, err, 1, "cannot start rank 1")
	if !errors.Is(err, syscall.E2BIG) {
		t.Errorf("%v has lost its cause", err)
	}
}

func TestABadSettingIsNamed(t *testing.T) {
	t.Setenv("SHMCOMM_SINGLE_COPY", "maybe")
	t.Setenv(envEarly, "hang") // so that only rank 0 finds it
	wantBlame(t, run(t, 2, "sum"), 0, `SHMCOMM_SINGLE_COPY="maybe"`)
}

func TestRunWithoutWorkerIsInvalid(t *testing.T) {
	const want = "true spawn.Run: spawn.Worker has not been called: call it first in main or TestMain\n"
	if got := program(t, "none", envEarly+"=forget").Run().Succeeded(t); got != want {
		t.Errorf("got %q", got)
	}
}
