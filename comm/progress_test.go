package comm_test

import (
	"cmp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/engine"
)

// oneIdle runs active on rank 1 and passive on rank 0, whose idle returns only
// once active has. Meanwhile only rank 0's library can make progress.
func oneIdle(t *testing.T, active func(r *rank), passive func(r *rank, idle func())) {
	for _, via := range transports {
		released := make(chan struct{})
		over(t, []transport{via}, goroutines(engine.DefaultSizes), func(r *rank) {
			if r.id == 1 {
				defer close(released)
				active(r)
			} else if r.id == 0 {
				passive(r, func() {
					select {
					case <-released:
					case <-r.ctx.Done():
						panic("rank 1 cannot finish while rank 0 makes no call")
					}
				})
			}
		})
	}
}

func TestCloseDeliversWithoutThePeersProgram(t *testing.T) {
	const size = 4096
	count := work(2000) + 100 // far more than a lane holds
	oneIdle(t, func(r *rank) {
		src := r.buffer(size)
		for tag := range count {
			ok(comm.Send(r.ctx, r.c, fill(src, tag), 0, tag))
		}
		ok(r.world.Close())
	}, func(r *rank, idle func()) {
		idle()
		for tag := range count {
			r.recv(size, 1, tag)
		}
	})
}

func TestRequestsProgressWhileTheProgramComputes(t *testing.T) {
	t.Run("receive", func(t *testing.T) {
		oneIdle(t, func(r *rank) { r.send(4*r.large(), 0, 3) }, func(r *rank, idle func()) {
			dst := r.buffer(4 * r.large())
			receive := comm.Irecv(r.c, dst, 1, 3)
			idle()
			must(receive.Wait(r.ctx))
			verify(dst, 3)
		})
	})
	t.Run("send", func(t *testing.T) {
		oneIdle(t, func(r *rank) { r.recv(4*r.large(), 0, 3) }, func(r *rank, idle func()) {
			send := r.isend(4*r.large(), 1, 3)
			idle()
			must(send.Wait(r.ctx))
		})
	})
}

// Polling calls that succeed may be the ones that read the receiver's answer.
func TestSendProgressesAfterOtherCallsHavePolled(t *testing.T) {
	oneIdle(t, func(r *rank) {
		r.signal(0)
		r.recv(16*r.large(), 0, 3)
	}, func(r *rank, idle func()) {
		must(comm.Probe(r.ctx, r.side, 1, 0))
		send := r.isend(16*r.large(), 1, 3)
		for start := time.Now(); time.Since(start) < moment/8; {
			ok(errOf3(comm.TryProbe(r.side, 1, 0)))
		}
		idle()
		must(send.Wait(r.ctx))
	})
}

func TestDepartureIsNoticedBesideBulkTraffic(t *testing.T) {
	over(t, transports, goroutines(tinySizes), func(r *rank) {
		if r.id != 0 {
			ok(r.c.Close())
			r.await(0)
			return
		}
		dst, src := r.buffer(r.large()), r.buffer(r.large())
		var noticed atomic.Bool
		traffic := background(func() (err error) {
			for err == nil && !noticed.Load() {
				err = cmp.Or(errOf(comm.Sendrecv(r.ctx, r.side, dst, 0, src, 0, 1)), r.ctx.Err())
			}
			return err
		})
		fails(errOf(comm.Recv[byte](r.ctx, r.c, nil, 1, 0)), comm.ErrPeerGone)
		noticed.Store(true)
		ok(traffic())
		r.signal(1)
		r.signal(2)
	})
}
