package rma

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestMain(m *testing.M) {
	jobtest.Main(m, map[string]func(){"kill": func() { comm.Main(killAHolder) }})
}

func TestAProcessKilledInAccumulateHoldsUpNobody(t *testing.T) {
	result := jobtest.Run(t, "-n", "2", "-keep-going", jobtest.Self(), "kill")
	if !strings.Contains(result.Stdout, "the survivor added 4") {
		t.Error(result)
	}
}

// killAHolder has rank 1 accumulate for ever, and rank 0 kill it while it has the lock.
func killAHolder(ctx context.Context, c *comm.Comm) error {
	const n = 1 << 17
	w, err := New[int64](ctx, c, n)
	if err != nil {
		return err
	}
	w.Local()[0] = int64(os.Getpid() * c.Rank())
	err = w.Sync(ctx)
	pid, holder := int(w.Direct(1)[0]), &w.parts[0].lock.holder
	for ones := slices.Repeat([]int64{1}, n-1); c.Rank() == 1 && err == nil; {
		err = Accumulate(ctx, w, ones, 0, 1)
	}
	for err == nil {
		for holder.Load() == 0 {
			yield()
		}
		if err = cmp.Or(syscall.Kill(pid, syscall.SIGSTOP), awaitStop(pid)); holder.Load() != 0 {
			break
		}
		err = cmp.Or(err, syscall.Kill(pid, syscall.SIGCONT))
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(syscall.Kill(pid, syscall.SIGKILL), atomicCalls(ctx, w)); err != nil {
		return err
	}
	fmt.Println("the survivor added", w.Local()[0])
	return nil
}

// awaitStop waits until every thread of a process has stopped.
func awaitStop(pid int) error {
	for {
		if stopped, err := jobtest.Stopped(pid); stopped || err != nil {
			return err
		}
		yield()
	}
}
