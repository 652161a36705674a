package spmd_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/spmd"
)

// startRanks runs this test again as each rank, in processes that no launcher watches.
func startRanks(t *testing.T, hosts string) []*jobtest.Job {
	if testing.Short() {
		t.Skip("needs real processes")
	}
	env := []string{fmt.Sprint(job.EnvSize, "=", len(hosts)), job.EnvAddr + "=" + jobtest.ReservePort(t), job.EnvSecret + "=" + rand.Text(), job.EnvIface + "=127.0.0.0/8"}
	var ranks []*jobtest.Job
	for rank, host := range hosts {
		process := jobtest.Launcher(t, jobtest.Self(), "-test.run=^"+t.Name()+"$")
		process.Env = slices.Concat(process.Env, env, []string{fmt.Sprint(job.EnvRank, "=", rank), job.EnvHost + "=" + string(host)})
		ranks = append(ranks, process.Start())
	}
	return ranks
}

func TestPoolOutlivesSIGKILL(t *testing.T) {
	if os.Getenv(job.EnvRank) != "" {
		killedFarm(t)
		return
	}
	dead := 0
	for rank, process := range startRanks(t, "AAAAAABBB") {
		if result := process.Wait(); result.Code == -1 && rank != 0 {
			dead++
		} else if result.Code != 0 {
			t.Errorf("rank %d ended with code %d\n%v", rank, result.Code, result)
		}
	}
	if dead != 3+4 {
		t.Errorf("%d ranks died; want host B's 3, and 4 for the deadly task", dead)
	}
}

// killedFarm loses host B in its first tasks, and four more ranks to its last.
func killedFarm(t *testing.T) {
	world, err := comm.Init(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := world.Close(); err != nil {
			t.Error(err)
		}
	}()
	const deadly = 999
	results, err := spmd.Pool[int, int]{Retries: 3}.Map(t.Context(), world, upTo(1000), func(_ context.Context, task int) (int, error) {
		if task == deadly || os.Getenv(job.EnvHost) == "B" {
			return 0, syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		return -task, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range results {
		if i == deadly && !errors.Is(r.Err, comm.ErrPeerGone) || i != deadly && (r.Err != nil || r.Value != -i) {
			t.Errorf("task %d gave %+v", i, r)
		}
	}
}

func TestACancelledPoolWaitsForNoFrozenWorker(t *testing.T) {
	if os.Getenv(job.EnvRank) != "" {
		if err := frozenFarm(t); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, hosts := range []string{"AA", "AB"} {
		for rank, process := range startRanks(t, hosts) {
			if result := process.Wait(); result.Code != 0 {
				t.Errorf("%s: rank %d ended with code %d\n%v", hosts, rank, result.Code, result)
			}
		}
	}
}

// frozenFarm stops its one worker before the second task, which is too long to go
// without a receive, and lets it go on only once Map has returned.
func frozenFarm(t *testing.T) error {
	world, err := comm.Init(t.Context())
	if err != nil {
		return err
	}
	worker, err := coll.BcastValue(t.Context(), world, os.Getpid(), 1)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	pool := spmd.Pool[[]byte, int]{Retries: 1, Done: func(i int, _ spmd.Result[int]) {
		if i == 0 {
			if err := syscall.Kill(worker, syscall.SIGSTOP); err != nil {
				t.Error(err)
				return
			}
			// Until it has stopped it could begin to take the task, and the ending would be stuck behind that.
			for !slices.ContainsFunc(sys.Processes(), func(p sys.Process) bool { return p.ID == worker && p.State == 'T' }) {
				runtime.Gosched()
			}
			time.AfterFunc(30*time.Millisecond, cancel) // most likely during the send
		}
	}}
	results, err := pool.Map(ctx, world, [][]byte{{1}, make([]byte, 1<<20)}, func(ctx context.Context, task []byte) (int, error) {
		if len(task) > 1 {
			<-ctx.Done()
		}
		return len(task), ctx.Err()
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if world.Rank() == 0 {
		if results[0].Value != 1 || !errors.Is(results[1].Err, spmd.ErrNotRun) {
			t.Errorf("got %v", results)
		}
		if err := syscall.Kill(worker, syscall.SIGCONT); err != nil {
			return err
		}
	}
	return errors.Join(coll.Barrier(t.Context(), world), world.Close())
}
