package spmd_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/spmd"
)

// The ranks are this test again, in processes that no launcher watches.
func TestPoolOutlivesSIGKILL(t *testing.T) {
	if os.Getenv(job.EnvRank) != "" {
		killedFarm(t)
		return
	}
	if testing.Short() {
		t.Skip("needs real processes")
	}
	const hosts = "AAAAAABBB"
	env := []string{fmt.Sprint(job.EnvSize, "=", len(hosts)), job.EnvAddr + "=" + jobtest.ReservePort(t), job.EnvSecret + "=" + rand.Text(), job.EnvIface + "=127.0.0.0/8"}
	var ranks []*jobtest.Job
	for rank, host := range hosts {
		process := jobtest.Launcher(t, jobtest.Self(), "-test.run=^"+t.Name()+"$")
		process.Env = slices.Concat(process.Env, env, []string{fmt.Sprint(job.EnvRank, "=", rank), job.EnvHost + "=" + string(host)})
		ranks = append(ranks, process.Start())
	}
	dead := 0
	for rank, process := range ranks {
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
