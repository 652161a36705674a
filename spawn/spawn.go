package spawn

import (
	"context"
	"crypto/rand"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/job/boot"
	"github.com/shmcomm/shmcomm/internal/job/session"
	"github.com/shmcomm/shmcomm/internal/launch/process"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// hasWorker keeps a program that forgot Worker from starting copies that each start more.
var hasWorker atomic.Bool

// Worker must be called first in main or TestMain. In a process that [Run] started,
// it runs run as one rank, and exits. In any other it returns.
func Worker(run func(ctx context.Context, world *comm.Comm) error) {
	hasWorker.Store(true)
	rank := boot.Worker()
	if rank == nil {
		return
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(process.Procs(runtime.GOMAXPROCS(0), rank.Size))
	}
	comm.Main(run)
	os.Exit(0)
}

// Run runs a job of n ranks. This process is rank 0, and runs run on the calling goroutine;
// n-1 copies of its executable run [Worker]'s function. It returns once run has returned
// and every worker is reaped, and never exits the process. It may be called again.
//
// If ctx ends before the job does, and before any rank fails, the error is ctx.Err().
// Otherwise it is the root cause: a [*comm.OpError] whose Peer is the rank at fault. That
// wraps the rank's error, as [comm.SendValue] delivers it, or names its panic, its exit
// code or its signal, as in "SIGKILL". A panic in run is such an error too.
//
// It is [comm.ErrInvalid] if n is not from 1 to 1,024, or if Worker has not been called.
func Run(ctx context.Context, n int, run func(ctx context.Context, world *comm.Comm) error) (err error) {
	if err := check(n, run); err != nil {
		return opError(comm.NoRank, comm.NoRank, err)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	rank := boot.Spawned{Size: n, Secret: rand.Text()}
	own, cancel := context.WithCancel(ctx)
	defer cancel()
	l, conn := launch(ctx, rank, cancel)
	session.Lead(own, rank, conn,
		func(ctx context.Context, world *collective.Comm) error {
			l.leadBegan.Store(true)
			return run(ctx, (*comm.Comm)(world))
		},
		func(failure error) { err = l.wait(failure) })
	return err
}

func check(n int, run func(context.Context, *comm.Comm) error) error {
	switch {
	case n < 1 || n > job.MaxRanksPerHost:
		return fault.New(comm.ErrInvalid, "a job has from 1 to %d ranks, not %d", job.MaxRanksPerHost, n)
	case run == nil:
		return fault.New(comm.ErrInvalid, "the function is nil")
	case !hasWorker.Load():
		return fault.New(comm.ErrInvalid, "spawn.Worker has not been called: call it first in main or TestMain")
	case n > 1 && runtime.GOOS != "linux":
		return sys.ErrUnsupported
	}
	return nil
}

func opError(rank, peer int, err error) error {
	return &comm.OpError{Op: "spawn.Run", Rank: rank, Peer: peer, Err: err}
}
