package spawn_test

import (
	"context"
	"errors"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spawn"
)

func nothing(context.Context, *comm.Comm) error { return nil }

func TestOneRankNeedsNoWorkerProcessOnAnySystem(t *testing.T) {
	spawn.Worker(nothing)
	size := 0
	err := spawn.Run(t.Context(), 1, func(_ context.Context, world *comm.Comm) error {
		size = world.Size()
		return nil
	})
	if err != nil || size != 1 {
		t.Errorf("a world of %d: %v", size, err)
	}
	if runtime.GOOS == "linux" {
		return
	}
	if err := spawn.Run(t.Context(), 2, nothing); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("two ranks: %v", err)
	}
}

func TestBadArgumentsAreInvalid(t *testing.T) {
	spawn.Worker(nothing)
	for want, err := range map[string]error{
		"1024 ranks, not 0":    spawn.Run(t.Context(), 0, nothing),
		"1024 ranks, not -1":   spawn.Run(t.Context(), -1, nothing),
		"1024 ranks, not 1025": spawn.Run(t.Context(), 1025, nothing),
		"the function is nil":  spawn.Run(t.Context(), 1, nil),
	} {
		if op, ok := err.(*comm.OpError); !ok || op.Peer != comm.NoRank || !errors.Is(err, comm.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want ErrInvalid with %q", err, want)
		}
	}
}

func TestAProgramGetsNoHostfilesSSHOrBenchmark(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "/internal/launch/process\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, path := range strings.Fields(string(out)) {
		_, rest, ofLauncher := strings.Cut(path, "/internal/launch")
		if ofLauncher && rest != "/process" && rest != "/report" || path == "os/exec" || path == "testing" {
			t.Errorf("spawn depends on %s", path)
		}
	}
}
