package promises

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// The huge message must take longer than a cancelled receive waits for a silent sender.
func TestDeadlineBehindAHugeMessageBreaksNothing(t *testing.T) {
	jobtest.SkipUnlessThorough(t)
	huge := 1024 * mib
	if jobtest.Race {
		huge = 32 * mib
	}
	for _, via := range transports {
		for _, where := range []string{"same-communicator", "another-communicator"} {
			t.Run(via.name+"/"+where, func(t *testing.T) {
				via.run(t, func(r *rank) {
					c := r.world
					if where == "another-communicator" {
						c = r.dup()
					}
					if r.id == 0 {
						ahead := comm.Isend(r.world, make([]byte, huge), 1, 0)
						r.send(c, offered, 1, 1)
						must(ahead.Wait(r.ctx))
					} else {
						hugeBuf, buf := make([]byte, huge), make([]byte, offered)
						must(comm.Probe(r.ctx, c, 0, 1))
						ahead := comm.Irecv(r.world, hugeBuf, 0, 0)
						status, err := comm.Recv(r.within(50*time.Millisecond), c, buf, 0, 1)
						if errors.Is(err, context.DeadlineExceeded) { // then it must have left no trace
							status, err = comm.Recv(r.ctx, c, buf, 0, 1)
						}
						verify(must(status, err), buf, offered, 1)
						must(ahead.Wait(r.ctx))
					}
					ok(coll.Barrier(r.ctx, c))
				})
			})
		}
	}
}

// Far more is on its way than the sockets can hold.
func TestRankStoppedPastTheLinkTimeoutResumes(t *testing.T) {
	t.Parallel()
	const total = 32 * mib
	timeout := time.Duration(jobtest.Rounds(1, 4)) * time.Second
	for name, size := range map[string]int{"one-message": total, "many-messages": 64 << 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			processes{layout: "AB", env: []string{"SHMCOMM_LINK_TIMEOUT=" + timeout.String()}}.run(t, func(r *rank) {
				pids := r.processIDs()
				if r.id == 1 {
					buf := make([]byte, size)
					must(comm.Probe(r.ctx, r.world, 0, 0))
					first := comm.Irecv(r.world, buf, 0, 0)
					ok(unix.Kill(os.Getpid(), unix.SIGSTOP))
					verify(must(first.Wait(r.ctx)), buf, size, 0)
					for tag := 1; tag < total/size; tag++ {
						r.recv(r.world, size, 0, tag)
					}
				} else {
					sends := []comm.Request{comm.Isend(r.world, message(size, 0), 1, 0)}
					r.awaitStop(pids[1])
					for tag := 1; tag < total/size; tag++ {
						sends = append(sends, comm.Isend(r.world, message(size, tag), 1, tag))
					}
					time.AfterFunc(timeout*5/2, func() { resume(pids[1]) })
					ok(comm.WaitAll(r.ctx, sends...))
				}
				r.barrier()
			})
		})
	}
}
