package comm

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/engine"
)

// A Request is a send or a receive that has been started. It makes progress
// while the program computes, and its buffer must be left alone until its
// result has been reported. After that it is spent, and so is every copy of it.
type Request struct {
	handle engine.Handle
	name   string
	peer   int
	// stray holds the result of a request on a nil communicator, until it is reported.
	stray *atomic.Pointer[OpError]
}

// Isend starts a [Send]. Any error comes as the request's result.
func Isend[T any](c *Comm, src []T, to, tag int) Request {
	var b engine.Buffer
	if err := describe(&b, c, src, "comm.SendValue"); err != nil {
		return c.failed("Isend", to, err)
	}
	return Request{handle: c.group().Isend(&b, to, tag), name: "Isend", peer: to}
}

// Irecv starts a [Recv]. Any error comes as the request's result.
func Irecv[T any](c *Comm, dst []T, from, tag int) Request {
	var b engine.Buffer
	if err := describe(&b, c, dst, "comm.RecvValue"); err != nil {
		return c.failed("Irecv", from, err)
	}
	return Request{handle: c.group().Irecv(&b, from, tag), name: "Irecv", peer: from}
}

func (c *Comm) failed(name string, peer int, err error) Request {
	if c == nil {
		r := Request{stray: new(atomic.Pointer[OpError])}
		r.stray.Store(opError(nil, name, peer, err))
		return r
	}
	return Request{handle: c.group().Failed(err), name: name, peer: peer}
}

// takeStray returns the result of a request on a nil communicator, once.
func (r *Request) takeStray() error {
	if r.stray != nil {
		if err := r.stray.Swap(nil); err != nil {
			return err
		}
	}
	return nil
}

// report names the request in its own result, and the waiting call otherwise.
func (r *Request) report(waiter string, s engine.Status, outcome engine.Outcome, err error) (Status, error) {
	if err := r.takeStray(); err != nil {
		return Status{}, err
	}
	if outcome == engine.Finished {
		waiter = r.name
	}
	return result(r.handle.Group(), waiter, r.peer, s, err)
}

// Wait returns the request's result. If the context ends first, the request
// stays pending. Waiting for a spent request is [ErrInvalid].
func (r Request) Wait(ctx context.Context) (Status, error) {
	status, outcome, err := r.handle.Wait(ctx, "Wait")
	return r.report("Wait", status, outcome, err)
}

// Test is Wait without the waiting. It reports whether the request has finished.
func (r Request) Test() (Status, bool, error) {
	s, outcome, err := r.handle.Test()
	status, err := r.report("Test", s, outcome, err)
	return status, outcome != engine.Pending, err
}

// Cancel withdraws the request if it has not been matched, and its result is
// then [context.Canceled]. Otherwise it finishes as usual, as does a small send,
// which completes when it starts. Either way the result must still be waited for.
func (r Request) Cancel() { r.handle.Cancel() }

// WaitAll finishes all the requests, skipping zero and spent ones, and returns
// the first error. If the context ends, those not finished stay pending.
func WaitAll(ctx context.Context, reqs ...Request) error {
	const name = "WaitAll"
	var first error
	var series engine.Series
	defer series.End()
	for i := range reqs {
		r := &reqs[i]
		status, outcome, err := series.Wait(ctx, name, r.handle)
		if outcome == engine.Spent {
			first = cmp.Or(first, r.takeStray())
		} else if first == nil && err != nil {
			series.End()
			_, first = r.report(name, status, outcome, err)
		}
	}
	return first
}

// WaitAny returns the index and the result of one request that has finished,
// skipping zero and spent ones. The index is -1 if none is live, or if the
// context ends.
func WaitAny(ctx context.Context, reqs ...Request) (int, Status, error) {
	var g *engine.Group
	for i := range reqs {
		if err := reqs[i].takeStray(); err != nil {
			return i, Status{}, err
		}
		g = cmp.Or(reqs[i].handle.Group(), g)
	}
	i, s, err := engine.WaitAny(ctx, len(reqs), func(i int) engine.Handle { return reqs[i].handle })
	if i < 0 && err == nil {
		return -1, Status{}, nil
	}
	if i < 0 {
		return -1, Status{}, opError(g, "WaitAny", NoRank, err)
	}
	status, err := reqs[i].report("WaitAny", s, engine.Finished, err)
	return i, status, err
}
