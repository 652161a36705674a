package comm_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// stop returns once every thread of a process has stopped.
func stop(pid int) (resume func()) {
	ok(syscall.Kill(pid, syscall.SIGSTOP))
	for running := true; running; time.Sleep(100 * time.Microsecond) {
		running = false
		for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))) {
			status, err := os.ReadFile(path)
			running = running || err == nil && !strings.Contains(string(status), "T (stopped)")
		}
	}
	return func() { ok(syscall.Kill(pid, syscall.SIGCONT)) }
}

func (r *rank) processIDs() []int { return must(coll.AllgatherValue(r.ctx, r.c, os.Getpid())) }

func TestCancelledCallsReturnWhileThePeerIsStopped(t *testing.T) {
	over(t, transports, processes, func(r *rank) {
		pids := r.processIDs()
		if r.id == 1 {
			r.signal(0)
			r.await(0)
			r.recv(small, 0, 1)
		} else if r.id == 0 {
			r.await(1)
			resume := stop(pids[1])
			fails(comm.Send(r.within(moment), r.c, r.message(r.large(), 0), 1, 0), context.DeadlineExceeded)
			fails(errOf(comm.Recv(r.within(moment), r.c, r.buffer(small), 1, 0)), context.DeadlineExceeded)
			r.send(small, 1, 1)
			resume()
			r.signal(1)
		}
	})
}

// Rank 2 stops the receiver once the first bytes are in, which leaves the
// transfer half done unless the machine is very busy.
func TestSendCancelledInMidMessageArrivesWhole(t *testing.T) {
	if jobtest.Race {
		t.Skip("it watches a buffer that is being written")
	}
	over(t, some(t, transports), processes, func(r *rank) {
		pids, buf := r.processIDs(), r.buffer(32<<20)
		if r.id == 0 {
			receive := comm.Irecv(r.c, buf, 1, 0)
			r.signal(1)
			for buf[0] == 0 {
				runtime.Gosched()
			}
			r.signal(2)
			must(receive.Wait(r.ctx))
			verify(buf, 1)
			r.await(2) // or there may be no process left to stop
		} else if r.id == 1 {
			r.await(0)
			ctx, cancel := context.WithCancel(r.ctx)
			defer cancel()
			send := background(func() error { return comm.Send(ctx, r.c, fill(buf, 1), 0, 0) })
			r.await(2)
			cancel()
			ok(send())
			clear(buf)
			r.signal(2)
		} else {
			r.await(0)
			resume := stop(pids[0])
			r.signal(1)
			r.await(1)
			resume()
			r.signal(0)
		}
	})
}

func TestStoppedSenderNeverWritesAfterACancelledReceive(t *testing.T) {
	over(t, some(t, transports), processes, func(r *rank) {
		pids, buf := r.processIDs(), r.buffer(4*r.large())
		if r.id == 1 {
			send := comm.Isend(r.c, fill(buf, 1), 0, 0)
			if _, err := send.Wait(r.ctx); err != nil {
				fails(err, comm.ErrAborted)
			}
			r.signal(0)
		} else if r.id == 0 {
			must(comm.Probe(r.ctx, r.c, 1, 0))
			resume := stop(pids[1])
			_, err := comm.Recv(r.within(moment), r.c, buf, 1, 0)
			if err == nil {
				verify(buf, 1)
			} else {
				check(errors.Is(err, context.DeadlineExceeded), "%v", err)
				// The message is lost, so no later one may seem to be the next.
				fails(errOf3(comm.TryProbe(r.c, 1, 0)), comm.ErrAborted)
			}
			clear(buf)
			resume()
			r.await(1)
			untouched(buf)
		}
	})
}

func TestCloseReportsWhatAStoppedPeerNeverTook(t *testing.T) {
	t.Parallel() // it mostly waits
	impatient := processesWith("-x", "SHMCOMM_LINK_TIMEOUT=2s")
	over(t, []transport{overTCP}, impatient, func(r *rank) {
		pids := r.processIDs()
		if r.id == 1 {
			_, _ = comm.Probe(r.ctx, r.c, 2, 1) // until rank 2 has left, so that it loses nothing
			r.signal(0)
			_, _ = comm.Probe(r.ctx, r.c, 0, 1) // until rank 0 has gone
			_ = r.world.Close()
		} else if r.id == 0 {
			r.await(1)
			resume := stop(pids[1])
			r.send(small, 1, 0)
			equal(fails(r.world.Close(), comm.ErrPeerGone, "rank 1", "lost").Peer, 1)
			resume()
			os.Exit(0) // Main would fail the job for the same loss
		}
	})
}

func TestCloseNeedsNothingOfAStoppedPeerThatHasReplied(t *testing.T) {
	t.Parallel() // it mostly waits
	over(t, []transport{overTCP, chunks}, processesWith("-x", "SHMCOMM_LINK_TIMEOUT=2s"), func(r *rank) {
		pids := r.processIDs()
		if r.id == 1 {
			r.recv(r.large(), 0, 0)
			r.recv(small, 0, 1)
			r.signal(0)
			_, _ = comm.Probe(r.ctx, r.c, 0, 1) // until rank 0 has gone
		} else if r.id == 0 {
			_, _ = comm.Probe(r.ctx, r.c, 2, 1) // until rank 2 has left
			r.send(r.large(), 1, 0)
			r.send(small, 1, 1)
			r.await(1)
			defer stop(pids[1])()
			ok(r.world.Close())
		}
	})
}
