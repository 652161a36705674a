package spawn_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/spawn"
	"github.com/shmcomm/shmcomm/spmd"
)

func init() {
	parts["compare"] = compare
	parts["procs"] = func(ctx context.Context, world *comm.Comm) error {
		return comm.SendValue(ctx, world, runtime.GOMAXPROCS(0), 0, 0)
	}
	parts["print"] = func(_ context.Context, world *comm.Comm) error {
		input, err := io.ReadAll(os.Stdin)
		fmt.Printf("out %q\n", input)
		fmt.Fprintln(os.Stderr, "err")
		return err
	}
	parts["enter, sum"] = func(ctx context.Context, world *comm.Comm) error {
		return errors.Join(enter(ctx, world), sum(ctx, world))
	}
	parts["interrupt"] = func(ctx context.Context, world *comm.Comm) error {
		runtime.LockOSThread() // so that each signal is handled before the call returns
		for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTTOU} {
			if err := syscall.Tgkill(os.Getpid(), syscall.Gettid(), sig); err != nil {
				return err
			}
		}
		return sum(ctx, world)
	}
	parts["nest"] = func(ctx context.Context, world *comm.Comm) error {
		os.Setenv(envPart, "compare, child")
		return errors.Join(spawn.Run(ctx, 3, parts["compare, child"]), sum(ctx, world))
	}
	parts["compare, child"] = func(ctx context.Context, world *comm.Comm) error {
		if world.Size() != 3 {
			return fmt.Errorf("a world of %d", world.Size())
		}
		if world.Rank() == 1 {
			out, err := exec.Command(jobtest.Self(), "size").CombinedOutput()
			if string(out) != "1\n" {
				return fmt.Errorf("a worker's child: %v: %s", err, out)
			}
		}
		return compare(ctx, world)
	}
	programs["size"] = func() {
		comm.Main(func(_ context.Context, world *comm.Comm) error { _, err := fmt.Println(world.Size()); return err })
	}
	programs["nest"] = func() {
		must(spawn.Run(context.Background(), 2, sumSquares)) // before the outer job is joined
		comm.Main(parts["nest"])
	}
	programs["replace"] = func() {
		self := jobtest.Self()
		must(errors.Join(os.Remove(self), os.Chdir("/")))
		must(spawn.Run(context.Background(), 2, sumSquares))
		must(os.WriteFile(self, []byte("#!/bin/false\n"), 0o777))
		must(spawn.Run(context.Background(), 3, sumSquares))
	}
	programs["Ctrl-C"] = func() {
		interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		defer stop()
		must(spawn.Run(context.Background(), 3, func(ctx context.Context, world *comm.Comm) error {
			must(enter(ctx, world))
			fmt.Println("ready")
			<-interrupted.Done()
			return sum(ctx, world)
		}))
	}
	programs["hold"] = func() {
		must(spawn.Run(context.Background(), 3, func(ctx context.Context, world *comm.Comm) error {
			must(enter(ctx, world))
			fmt.Print("ready ready")
			return hang()
		}))
	}
	programs["state"] = func() {
		before := processState()
		fmt.Println(spawn.Run(context.Background(), 3, parts[os.Getenv(envPart)]) != nil)
		if after := processState(); after != before {
			must(fmt.Errorf("the process was\n%s\nand is\n%s", before, after))
		}
		must(goleak.Find())
	}
	programs["ignore SIGCHLD"] = func() {
		signal.Ignore(syscall.SIGCHLD)
		programs["run"]()
	}
}

// compare checks that every rank's process looks the same.
func compare(ctx context.Context, world *comm.Comm) error {
	dir, _ := syscall.Getwd()
	name, _ := os.ReadFile("/proc/self/comm")
	for i, own := range [][]string{{string(name)}, {dir}, os.Args, os.Environ()} {
		if same, err := spmd.Same(ctx, world, own); err != nil || !same {
			return errors.Join(err, fmt.Errorf("ranks differ in their %s", []string{"name", "directory", "arguments", "environment"}[i]))
		}
	}
	return nil
}

func TestWorkersHaveTheArgumentsEnvironmentDirectoryAndName(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("ODD", "a=b\n c")
	if err := run(t, 3, "compare"); err != nil {
		t.Fatal(err)
	}
}

func TestWorkersHaveTheOutputButNotTheInput(t *testing.T) {
	j := program(t, "run", envPart+"=print")
	j.Stdin = strings.NewReader("input")
	got := j.Run()
	if got.Code != 0 || got.Stderr != "err\nerr\nerr\n" || strings.Count(got.Stdout, "out \"\"\n") != 2 || !strings.Contains(got.Stdout, `out "input"`) {
		t.Errorf("exit code %d\n%v", got.Code, got)
	}
}

func TestWorkersTakeTheirShareOfTheCPUsUnlessTold(t *testing.T) {
	for setting, want := range map[string]int{"": max(sys.UsableCPUs()/2, 2), "7": 7} {
		t.Setenv("GOMAXPROCS", setting)
		err := lead(t.Context(), t, 2, "procs", func(ctx context.Context, world *comm.Comm) error {
			got, _, err := comm.RecvValue[int](ctx, world, 1, 0)
			if got != want {
				t.Errorf("with GOMAXPROCS=%s, a worker has %d, not %d", setting, got, want)
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestRankZeroHasTheContextsValues(t *testing.T) {
	type key struct{}
	err := lead(context.WithValue(t.Context(), key{}, 7), t, 2, "sum", func(ctx context.Context, world *comm.Comm) error {
		if got := ctx.Value(key{}); got != 7 {
			t.Errorf("got %v", got)
		}
		return sum(ctx, world)
	})
	if err != nil {
		t.Error(err)
	}
}

func TestTwoJobsRunAtOnce(t *testing.T) {
	t.Setenv(envPart, "enter, sum")
	var entered, jobs sync.WaitGroup
	entered.Add(2)
	for range 2 {
		jobs.Go(func() {
			arrive := sync.OnceFunc(entered.Done)
			defer arrive()
			err := spawn.Run(t.Context(), 3, func(ctx context.Context, world *comm.Comm) error {
				err := enter(ctx, world)
				arrive()
				entered.Wait()
				return errors.Join(err, sum(ctx, world))
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	jobs.Wait()
}

func TestAJobRunsInsideEachRankOfAnother(t *testing.T) {
	if err := run(t, 2, "nest"); err != nil {
		t.Fatal(err)
	}
}

func TestAJobRunsInsideEachRankOfShmruns(t *testing.T) {
	dir := t.TempDir()
	got := jobtest.Run(t, "-simulate", "-H", "a,b", "-keep-going", "-trace", dir+"/trace", "-cpuprofile", dir+"/cpu", jobtest.Self(), "nest").Succeeded(t)
	if got != "2 processes: 1\n2 processes: 1\n" {
		t.Errorf("got %q", got)
	}
	if trace, err := os.ReadFile(dir + "/trace"); !strings.Contains(string(trace), "Allreduce") || strings.Contains(string(trace), "Same") {
		t.Errorf("the trace should have the outer job's calls alone: %v\n%s", err, trace)
	}
}

func TestOtherLaunchersVariablesMisleadNoRank(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "profile")
	for _, entry := range []string{
		"SHMCOMM_RANK=5", "SHMCOMM_SIZE=9", "SHMCOMM_ADDR=nowhere", "SHMCOMM_SECRET=short", "SHMCOMM_SECRET_FILE=absent",
		"SHMCOMM_CONTROL_FD=8", "SHMCOMM_CPUS=?", "SHMCOMM_MEMPROFILE=" + profile, "SHMCOMM_BATCH_JOB=1", "SLURM_JOB_ID=2",
		"PMI_FD=8", "PMI_RANK=1", "PMI_SIZE=2", "OMPI_COMM_WORLD_RANK=3", "OMPI_COMM_WORLD_SIZE=4",
	} {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	if err := run(t, 3, "compare"); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(profile); err == nil {
		t.Error("a rank wrote the outer job's profile")
	}
}

func TestAWorkersVariableWithoutItsSocketMakesNoWorker(t *testing.T) {
	if got := program(t, "size", "SHMCOMM_SPAWNED=8 1 2 secret").Run().Succeeded(t); got != "1\n" {
		t.Errorf("got %q", got)
	}
}

func TestTheExecutableMayBeDeletedOrReplaced(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.Command("cp", jobtest.Self(), dir+"/tool").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	j := jobtest.Launcher(t, "./tool", "replace")
	j.Dir = dir
	if got := j.Run().Succeeded(t); got != "2 processes: 1\n3 processes: 5\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnEmptyEnvironmentIsEnough(t *testing.T) {
	j := program(t, "run")
	j.Env = []string{}
	if jobtest.Race {
		j.Env = []string{"GORACE=atexit_sleep_ms=0"}
	}
	if got := j.Run().Succeeded(t); got != "3 processes: 5\n" {
		t.Errorf("got %q", got)
	}
}

func TestWorkersOutliveSIGINT(t *testing.T) {
	if err := lead(t.Context(), t, 3, "interrupt", sum); err != nil {
		t.Error(err)
	}
	j := program(t, "Ctrl-C", envPart+"=enter, sum")
	j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	j.Start().Await("ready", 1)
	if err := syscall.Kill(-j.Process.Pid, syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	j.Wait().Succeeded(t)
}

func TestWorkersOutliveTheProgramsThreads(t *testing.T) {
	err := lead(t.Context(), t, 3, "enter, sum", func(ctx context.Context, world *comm.Comm) error {
		err := enter(ctx, world)
		// These take every idle thread, and end it.
		var locked, ended sync.WaitGroup
		locked.Add(64)
		for range 64 {
			ended.Go(func() {
				runtime.LockOSThread()
				locked.Done()
				locked.Wait()
			})
		}
		ended.Wait()
		return errors.Join(err, sum(ctx, world))
	})
	if err != nil {
		t.Error(err)
	}
}

func TestNothingSurvivesRankZerosSIGKILL(t *testing.T) {
	for name, env := range map[string][]string{
		"stopped and busy": {envPart + "=stay"},
		"before Worker":    {envEarly + "=hang", "SPAWN_TEST_SAY=ready"},
	} {
		t.Run(name, func(t *testing.T) {
			j := program(t, "hold", env...)
			j.Dir = t.TempDir()
			j.Start().Await("ready", 2)
			if name == "stopped and busy" {
				j.Until("a worker to stop", func() bool {
					return slices.ContainsFunc(j.Processes(), func(p sys.Process) bool { return p.State == 'T' })
				})
			}
			for _, p := range j.Processes() {
				maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", p.ID))
				if named := regexp.MustCompile(`rw-s .* /[^m].*`).Find(maps); named != nil {
					t.Errorf("shared memory has a name, other than a memfd's: %s", named)
				}
			}
			j.Signal(syscall.SIGKILL)
			j.Wait() // for every process, and it looks for temporary files
			if files, _ := os.ReadDir(j.Dir); len(files) > 0 {
				t.Errorf("files are left: %v", files)
			}
		})
	}
}

func TestTheProgramsOwnChildrenAreLeftToIt(t *testing.T) {
	t.Setenv(envPart, "sum")
	child := exec.Command(jobtest.Self(), "size")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	for !slices.ContainsFunc(children(os.Getpid()), func(p sys.Process) bool { return p.State == 'Z' }) {
		runtime.Gosched()
	}
	if err := errors.Join(spawn.Run(t.Context(), 2, sum), child.Wait()); err != nil {
		t.Error(err)
	}
}

func TestAProgramMayIgnoreSIGCHLD(t *testing.T) {
	program(t, "ignore SIGCHLD").Run().Succeeded(t)
	program(t, "ignore SIGCHLD", envPart+"=SIGKILL,idle").Run().Ended(t, 1, "rank 2 exited before its function returned")
}

// processState describes what Run must leave as it was.
func processState() string {
	read := func(name string) string { text, _ := os.ReadFile("/proc/self/" + name); return string(text) }
	state := regexp.MustCompile(`(SigIgn|SigCgt|Cpus_allowed):.*`).FindAllString(read("status"), -1)
	state = append(state, regexp.MustCompile(`/memfd:.*`).FindAllString(read("maps"), -1)...)
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		target, _ := os.Readlink("/proc/self/fd/" + entry.Name())
		state = append(state, target)
	}
	return fmt.Sprintf("%q\nenvironment %x\nGOMAXPROCS %d", state, sha256.Sum256(fmt.Append(nil, os.Environ())), max(runtime.GOMAXPROCS(0), 2))
}

func TestRunLeavesTheProcessAsItWas(t *testing.T) {
	for name, want := range map[string]string{"sum": "false\n", "error,barrier": "true\n", "SIGKILL,idle": "true\n"} {
		if got := program(t, "state", envPart+"="+name).Run().Succeeded(t); got != want {
			t.Errorf("%s: whether it failed: %s", name, got)
		}
	}
}
