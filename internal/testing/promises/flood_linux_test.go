package promises

import (
	"context"
	"fmt"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// flood has rank 0 send messages that rank 1 does not receive, until one has to
// wait for that. It returns how many did not. C must not be the world.
func (r *rank) flood(c *comm.Comm, size int) (sent int) {
	if r.id == 1 {
		for spent := false; !spent; {
			r.recv(r.world, 0, 0, 0)
			r.send(r.world, 0, 0, 0)
			spent = must(coll.BcastValue(r.ctx, r.world, false, 0))
		}
		return 0
	}
	finished := func(send comm.Request) bool {
		_, done, err := send.Test()
		return must(done, err)
	}
	for buf := message(size, 0); ; sent++ {
		send := comm.Isend(c, buf, 1, 0)
		if finished(send) {
			continue
		}
		// This round trip queues behind a send that only waits for room on the way.
		r.send(r.world, 0, 1, 0)
		r.recv(r.world, 0, 1, 0)
		spent := !finished(send)
		must(coll.BcastValue(r.ctx, r.world, spent, 0))
		if spent {
			send.Cancel()
			_, err := send.Wait(r.ctx)
			fails(err, context.Canceled)
			return sent
		}
	}
}

// Most of the sizes lie just above one to which Go's allocator rounds up.
func TestFloodHoldsNoMoreThanDocumented(t *testing.T) {
	busy(t)
	const promised, overhead, budget = 64 * mib, 256, 66 * mib
	for _, layout := range []string{"AA", "AB"} {
		for _, size := range []int{1, 769, 2049, 3457, 4096, 4097, 32769} {
			t.Run(fmt.Sprintf("%s/%d", layout, size), func(t *testing.T) {
				if layout == "AB" || size != 3457 && size != 4097 {
					jobtest.SkipUnlessThorough(t)
				}
				got := processes{layout: layout}.run(t, func(r *rank) {
					unread := r.dup()
					before := liveHeap()
					r.barrier()
					sent := r.flood(unread, size)
					if r.id == 0 {
						check(size > 4096 || (sent+1)*(size+overhead) >= promised, "only %d sends needed no receive", sent)
					} else {
						report(float64(liveHeap()-before), "B")
					}
					r.barrier()
				})
				t.Logf("the receiver holds %.1f MiB", got["B"]/mib)
				most := budget
				if size <= 4096 { // their number is promised, so the allocator's rounding comes on top
					most += budget / 5
				}
				if got["B"] > float64(most) {
					t.Errorf("want at most %d MiB", most/mib)
				}
			})
		}
	}
}
