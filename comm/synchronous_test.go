package comm_test

import (
	"context"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

func TestSynchronousSendsWaitForTheirReceives(t *testing.T) {
	everywhere(t, func(r *rank) {
		for tag, size := range []int{0, small, r.large()} {
			send := comm.Issend(r.c, r.message(size, tag), r.next(), tag)
			equal(must(comm.Probe(r.ctx, r.c, r.previous(), tag)).Count, size) // a probe is no match
			ok(coll.Barrier(r.ctx, r.side))
			fails(errOf(send.Wait(r.within(time.Millisecond))), context.DeadlineExceeded)
			ok(coll.Barrier(r.ctx, r.side))
			r.recv(size, r.previous(), tag)
			equal(must(send.Wait(r.ctx)).Count, size)

			dst := r.buffer(size)
			receive := comm.Irecv(r.c, dst, r.previous(), tag)
			ok(comm.Ssend(r.ctx, r.c, r.message(size, tag), r.next(), tag))
			must(receive.Wait(r.ctx))
			verify(dst, tag)
		}
	})
}

func TestSynchronousSendsKeepTheirPlaceAmongOthers(t *testing.T) {
	everywhere(t, func(r *rank) {
		var sends []comm.Request
		for tag := range 600 { // more than have slots
			start := []func(*comm.Comm, []byte, int, int) comm.Request{comm.Issend[byte], comm.Isend[byte]}[tag%2]
			sends = append(sends, start(r.c, fill(make([]byte, small), tag), r.next(), tag))
		}
		for tag := range sends {
			got, status, err := comm.RecvValue[[]byte](r.ctx, r.c, r.previous(), comm.AnyTag)
			equal(must(status, err).Tag, tag)
			verify(got, tag)
		}
		ok(comm.WaitAll(r.ctx, sends...))
	})
}

func TestACancelledSynchronousSendIsNotDelivered(t *testing.T) {
	everywhere(t, func(r *rank) {
		err := comm.Ssend(r.within(time.Millisecond), r.c, r.message(small, 1), r.next(), 1)
		equal(fails(err, context.DeadlineExceeded).Op, "comm.Ssend")
		send := comm.Issend(r.c, r.message(small, 2), r.next(), 2)
		send.Cancel()
		equal(fails(errOf(send.Wait(r.ctx)), context.Canceled).Op, "comm.Issend")
		ok(coll.Barrier(r.ctx, r.side))
		r.send(small, r.next(), 3)
		equal(must(comm.Recv(r.ctx, r.c, r.buffer(small), r.previous(), comm.AnyTag)).Tag, 3)

		ok(comm.Ssend(r.ctx, r.c, r.buffer(small), comm.NoRank, 0))
		fails(comm.Ssend(r.ctx, r.c, []string{"a"}, 0, 0), comm.ErrInvalid, "pointers")
		fails(errOf(comm.Issend(r.c, r.buffer(1), -1, 0).Wait(r.ctx)), comm.ErrInvalid, "comm.Issend", "destination -1")
	})
}
