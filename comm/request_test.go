package comm_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

func TestRequestIsSpentOnceReported(t *testing.T) {
	everywhere(t, func(r *rank) {
		receive := comm.Irecv(r.c, r.buffer(small), r.previous(), 0)
		fails(errOf(receive.Wait(r.within(0))), context.DeadlineExceeded)
		fails(comm.WaitAll(r.within(0), receive), context.DeadlineExceeded)
		i, _, err := comm.WaitAny(r.within(0), receive)
		fails(err, context.DeadlineExceeded)
		equal(i, -1)

		ok(coll.Barrier(r.ctx, r.side))
		r.send(small, r.next(), 0)
		for done := false; !done; ok(r.ctx.Err()) {
			_, done, err = receive.Test()
			ok(err)
		}

		successor := comm.Irecv(r.c, r.buffer(small), r.previous(), 1) // reuses the memory
		for _, spent := range []comm.Request{receive, {}} {
			spent.Cancel()
			fails(errOf(spent.Wait(r.ctx)), comm.ErrInvalid)
			fails(errOf3(spent.Test()), comm.ErrInvalid)
			ok(comm.WaitAll(r.ctx, spent))
			i, _, err = comm.WaitAny(r.ctx, spent)
			equal(must(i, err), -1)
		}
		r.send(small, r.next(), 1)
		i, status, err := comm.WaitAny(r.ctx, comm.Request{}, receive, successor)
		equal(must(i, err), 2)
		equal(status, comm.Status{Source: r.previous(), Tag: 1, Count: small})
	})
}

func TestWaitAllFinishesAllAndReturnsTheFirstError(t *testing.T) {
	everywhere(t, func(r *rank) {
		dst := r.buffer(r.large())
		requests := []comm.Request{
			comm.Irecv(r.c, r.buffer(1), r.previous(), 0),
			comm.Irecv(r.c, make([]int, small), r.previous(), 1),
			comm.Irecv(r.c, dst, r.previous(), 2),
			r.isend(r.large(), r.next(), 2), r.isend(small, r.next(), 1), r.isend(small, r.next(), 0),
		}
		fails(comm.WaitAll(r.ctx, requests...), comm.ErrTruncated)
		verify(dst, 2)
		i, _, err := comm.WaitAny(r.ctx, requests...)
		equal(must(i, err), -1)
	})
}

// A rank has 256 slots for offers, and any more go another way.
func TestManyOutstandingLargeSends(t *testing.T) {
	everywhere(t, func(r *rank) {
		const count = 300
		size := r.sizes.EagerLocal + 1
		if r.via == overTCP {
			size = r.sizes.EagerRemote + 1
		}
		if r.id == 1 {
			src := r.message(size, 1)
			var sends []comm.Request
			for tag := range count {
				sends = append(sends, comm.Isend(r.c, src, 0, tag))
			}
			for tag := 0; tag < count; tag += 3 {
				sends[tag].Cancel()
				fails(errOf(sends[tag].Wait(r.ctx)), context.Canceled)
			}
			r.signal(0)
			ok(comm.WaitAll(r.ctx, sends...))
			r.send(size, 0, count)
		} else if r.id == 0 {
			r.await(1)
			dst := r.buffer(size)
			for tag := count - 1; tag > 0; tag-- {
				if clear(dst); tag%3 != 0 {
					must(comm.Recv(r.ctx, r.c, dst, 1, tag))
					verify(dst, 1)
				}
			}
			r.recv(size, 1, count)
		}
	})
}

func TestCancelledCallThatMatchedNothingLeavesNoTrace(t *testing.T) {
	everywhere(t, func(r *rank) {
		dst := r.buffer(r.large())
		for _, limit := range []time.Duration{0, moment} {
			fails(errOf(comm.Recv(r.within(limit), r.c, dst, comm.AnySource, 1)), context.DeadlineExceeded)
			fails(errOf(comm.Probe(r.within(limit), r.c, r.previous(), 1)), context.DeadlineExceeded)
			fails(comm.Send(r.within(limit), r.c, r.message(r.large(), 0), r.next(), 0), context.DeadlineExceeded)
		}
		fails(errOf(comm.Sendrecv(r.within(0), r.c, dst, r.previous(), r.message(r.large(), 0), r.next(), 2+r.id)), context.DeadlineExceeded)
		for _, request := range []comm.Request{comm.Irecv(r.c, dst, r.previous(), 1), r.isend(r.large(), r.next(), 0), r.isend(r.large(), r.id, 0)} {
			request.Cancel()
			request.Cancel()
			fails(errOf(request.Wait(r.ctx)), context.Canceled)
		}
		ok(coll.Barrier(r.ctx, r.side))
		send := r.isend(r.large(), r.next(), 1)
		r.recv(r.large(), r.previous(), 1)
		must(send.Wait(r.ctx))
		untouched(dst)
	})
}

func TestContextMattersOnlyWhileWaiting(t *testing.T) {
	everywhere(t, func(r *rank) {
		r.signal(r.next()) // so that any link is up
		r.await(r.previous())
		ended, dst := r.within(0), r.buffer(small)
		sending := ended
		if r.via == sharedLanes { // any send may wait there, while another rank holds the lane
			sending = r.ctx
		}
		ok(comm.Send(sending, r.c, r.message(small, 1), r.next(), 0))
		must(comm.Probe(r.ctx, r.c, r.previous(), 0))
		must(comm.Probe(ended, r.c, r.previous(), 0))
		must(comm.Recv(ended, r.c, dst, r.previous(), 0))
		verify(dst, 1)
	})
}

// Tags count the sends that succeeded, so a lost message or a surplus one shows.
func TestCancelledSendArrivesWholeOrNotAtAll(t *testing.T) {
	everywhere(t, func(r *rank) {
		random := rand.New(rand.NewPCG(3, uint64(r.id)))
		buf := r.buffer(r.large())
		soon := func() context.Context { return r.within(time.Duration(random.IntN(1 << random.IntN(20)))) }
		cancelSoon := func(request comm.Request) (comm.Status, error) {
			status, err := request.Wait(soon())
			if err == nil {
				return status, nil
			}
			request.Cancel()
			return request.Wait(r.ctx)
		}
		for tag := 0; tag < work(150) && r.id < 2; ok(r.ctx.Err()) {
			var status comm.Status
			var err error
			switch blocking := random.IntN(2) == 0; {
			case r.id == 0:
				status, err = cancelSoon(comm.Irecv(r.c, buf, 1, comm.AnyTag))
			case blocking:
				err = comm.Send(soon(), r.c, fill(buf, tag), 0, tag)
			default:
				_, err = cancelSoon(comm.Isend(r.c, fill(buf, tag), 0, tag))
			}
			if err != nil {
				check(errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded), "%v", err)
			} else if tag++; r.id == 0 {
				equal(status, comm.Status{Source: 1, Tag: tag - 1, Count: len(buf)})
				verify(buf, tag-1)
			}
			clear(buf)
		}
	})
}

func TestCancelledCollectiveBreaksOnlyItsCommunicator(t *testing.T) {
	everywhere(t, func(r *rank) {
		if r.id == 0 {
			fails(coll.Barrier(r.within(moment), r.c), context.DeadlineExceeded)
		} else {
			fails(errOf(comm.Recv(r.ctx, r.c, r.buffer(small), 0, 0)), comm.ErrAborted)
		}
		fails(coll.Barrier(r.ctx, r.c), comm.ErrAborted)
		equal(must(coll.AllreduceValue(r.ctx, r.side, 1, coll.Sum)), 3)
	})
}

// A receive that has matched an offer goes back to waiting if the offer is withdrawn.
func TestReceivesKeepTheirOrderWhenASendIsCancelled(t *testing.T) {
	everywhere(t, func(r *rank) {
		first, second := r.buffer(r.large()), r.buffer(r.large())
		for tag := 0; tag < work(100) && r.id < 2; tag += 2 {
			if r.id == 0 {
				must(comm.Probe(r.ctx, r.c, 1, comm.AnyTag))
				r.signal(1)
				for i, receive := range []comm.Request{comm.Irecv(r.c, first, 1, comm.AnyTag), comm.Irecv(r.c, second, 1, comm.AnyTag)} {
					equal(must(receive.Wait(r.ctx)).Tag, tag+i)
				}
				continue
			}
			ctx, cancel := context.WithCancel(r.ctx)
			cancelled := background(func() error { r.await(0); cancel(); return nil })
			if err := comm.Send(ctx, r.c, first, 0, tag); err != nil {
				fails(err, context.Canceled)
				r.send(small, 0, tag)
			}
			r.send(small, 0, tag+1)
			ok(cancelled())
		}
	})
}
