package comm_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/engine"
)

// everyCall returns the error of each kind of call on c, which must not be usable.
func everyCall(ctx context.Context, c *comm.Comm) []error {
	buf := []int{0}
	return []error{
		comm.Send(ctx, c, buf, 0, 0),
		comm.SendValue(ctx, c, "text", 0, 0),
		errOf(comm.Recv(ctx, c, buf, 0, 0)),
		errOf3(comm.RecvValue[string](ctx, c, comm.AnySource, 0)),
		errOf(comm.Sendrecv(ctx, c, nil, 0, buf, 0, 0)),
		errOf(comm.Probe(ctx, c, 0, 0)),
		errOf3(comm.TryProbe(c, 0, 0)),
		errOf(comm.Isend(c, buf, 0, 0).Wait(ctx)),
		errOf3(comm.Irecv(c, buf, 0, 0).Test()),
		errOf(c.Split(ctx, 0, 0)),
		errOf(c.Dup(ctx)),
		coll.Barrier(ctx, c),
	}
}

// blockedCalls starts each kind of call that waits for a peer, which must not
// answer. The function that it returns collects their errors.
func (r *rank) blockedCalls(peer int) func() []error {
	dst, src := r.buffer(r.large()), r.message(r.large(), 0)
	receive, send := comm.Irecv(r.c, dst, peer, 1), comm.Isend(r.c, src, peer, 0)
	calls := []func() error{
		background(func() error { return errOf(comm.Recv(r.ctx, r.c, dst, peer, 1)) }),
		background(func() error { return errOf(comm.Probe(r.ctx, r.c, peer, 1)) }),
		background(func() error { return comm.Send(r.ctx, r.c, src, peer, 0) }),
		background(func() error { return errOf3(comm.WaitAny(r.ctx, receive)) }),
		func() error { return errOf(send.Wait(r.ctx)) },
	}
	time.Sleep(moment)
	return func() (errs []error) {
		for _, wait := range calls {
			errs = append(errs, wait())
		}
		return errs
	}
}

// eachWayToClose runs f twice, with functions that close r.c itself and the world.
func eachWayToClose(t *testing.T, f func(r *rank, closeIt func() error)) {
	t.Run("derived", func(t *testing.T) { everywhere(t, func(r *rank) { f(r, r.c.Close) }) })
	t.Run("world", func(t *testing.T) { everywhere(t, func(r *rank) { f(r, r.world.Close) }) })
}

func TestCloseEndsPresentAndFutureCalls(t *testing.T) {
	eachWayToClose(t, func(r *rank, closeIt func() error) {
		if r.id != 0 {
			fails(errOf(comm.Probe(r.ctx, r.c, 0, 9)), comm.ErrPeerGone)
			return
		}
		blocked := r.blockedCalls(1)
		barrier := background(func() error { return coll.Barrier(r.ctx, r.c) })
		alsoClosing := background(closeIt)
		ok(closeIt())
		ok(alsoClosing())
		for _, err := range append(blocked(), barrier()) {
			fails(err, comm.ErrClosed)
		}
		for _, err := range append(everyCall(r.ctx, r.c), errOf(comm.Alloc[int](r.c, 1))) {
			fails(err, comm.ErrClosed)
		}
		equal([2]int{r.c.Rank(), r.c.Size()}, [2]int{0, 3})
	})
}

func TestCallThatNeedsADepartedRankNamesIt(t *testing.T) {
	eachWayToClose(t, func(r *rank, closeIt func() error) {
		switch r.id {
		case 1:
			r.await(0)
			r.send(small, 0, 7)
			ok(closeIt())
		case 2:
			r.await(0)
			r.send(small, 0, 8)
			ok(closeIt())
		case 0:
			blocked := r.blockedCalls(1)
			r.signal(1)
			for _, err := range append(blocked(), comm.Send(r.ctx, r.c, []int{1}, 1, 0)) {
				equal(fails(err, comm.ErrPeerGone, "rank 1").Peer, 1)
			}
			r.recv(small, 1, 7) // what it sent before it went is still good

			// A wildcard outlives all the others but the last.
			wildcard := comm.Irecv(r.c, r.buffer(small), comm.AnySource, comm.AnyTag)
			r.signal(2)
			equal(must(wildcard.Wait(r.ctx)).Tag, 8)
			fails(errOf(comm.Recv[byte](r.ctx, r.c, nil, comm.AnySource, comm.AnyTag)), comm.ErrPeerGone)
			fails(coll.Barrier(r.ctx, r.c), comm.ErrPeerGone)
		}
	})
}

func TestCloseInMidTransferGivesWholeMessagesOrErrors(t *testing.T) {
	eachWayToClose(t, func(r *rank, closeIt func() error) {
		dst, src := r.buffer(r.large()), r.buffer(r.large())
		closed := func() error { return nil }
		var err error
		for n := 0; err == nil; n++ {
			if n == 5 && r.id == 0 {
				closed = background(closeIt)
			}
			receive, send := comm.Irecv(r.c, dst, r.previous(), n), comm.Isend(r.c, fill(src, n), r.next(), n)
			if _, err = receive.Wait(r.ctx); err == nil {
				verify(dst, n)
			}
			clear(dst)
			err = errors.Join(err, errOf(send.Wait(r.ctx)))
			clear(src)
		}
		check(errors.Is(err, comm.ErrClosed) || errors.Is(err, comm.ErrPeerGone), "%v", err)
		ok(closed())
		ok(closeIt())
		untouched(dst)
	})
}

func TestAbortEndsEveryCallOnEveryRank(t *testing.T) {
	over(t, transports, goroutines(engine.DefaultSizes), func(r *rank) {
		r.ctx = context.WithoutCancel(r.ctx)
		blocked := r.blockedCalls(r.id)
		_ = coll.Barrier(r.ctx, r.side) // the abort may overtake it
		if r.id == 1 {
			r.side.Abort(errDeliberate)
			fails(coll.Barrier(r.ctx, r.c), errDeliberate)
		}
		for _, err := range append(blocked(), everyCall(r.ctx, r.world)...) {
			fails(err, comm.ErrAborted, "rank 1", errDeliberate.Error())
		}
	})
}
