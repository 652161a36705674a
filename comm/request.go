package comm

import (
	"cmp"
	"context"
	"iter"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Request is a send, a receive or another package's call, such as coll's
// Iallreduce, that has been started. It makes progress while the program
// computes, and its buffer must be left alone until its result has been
// reported. After that it is spent, and so is every copy of it.
type Request engine.Handle

func (r Request) handle() engine.Handle { return engine.Handle(r) }

// Isend starts a [Send]. Any error comes as the request's result.
func Isend[T any](c *Comm, src []T, to, tag int) Request {
	elements := datatype.Of[T]()
	if c == nil || !elements.Plain {
		return c.failed(engine.OriginOf(to, engine.ByIsend), c.unfit(elements, "comm.SendValue"))
	}
	return Request(c.messages().Isend(&engine.Message{Data: sys.Bytes(src), Count: len(src), Type: elements, Peer: to, Tag: tag}, engine.ByIsend))
}

// Issend starts an [Ssend]. Any error comes as the request's result.
func Issend[T any](c *Comm, src []T, to, tag int) Request {
	elements := datatype.Of[T]()
	if c == nil || !elements.Plain {
		return c.failed(engine.OriginOf(to, engine.ByIssend), c.unfit(elements, "comm.SendValue"))
	}
	return Request(c.messages().Isend(&engine.Message{Data: sys.Bytes(src), Count: len(src), Type: elements, Peer: to, Tag: tag, Synchronous: true}, engine.ByIssend))
}

// Irecv starts a [Recv]. Any error comes as the request's result.
func Irecv[T any](c *Comm, dst []T, from, tag int) Request {
	elements := datatype.Of[T]()
	if c == nil || !elements.Plain {
		return c.failed(engine.OriginOf(from, engine.ByIrecv), c.unfit(elements, "comm.RecvValue"))
	}
	return Request(c.messages().Irecv(&engine.Message{Data: sys.Bytes(dst), Count: len(dst), Type: elements, Peer: from, Tag: tag}))
}

func (c *Comm) failed(origin engine.Origin, err error) Request {
	if c == nil {
		return Request(engine.Stray(opError(nil, origin.Starter().String(), NoRank, err)))
	}
	return Request(c.messages().Ended(origin, nil, err))
}

// report names the request in its own result, and the waiting call otherwise.
func (r Request) report(waiter string, s engine.Status, outcome engine.Outcome, err error) (Status, error) {
	if err == nil {
		return statusOf(s), nil
	}
	if err := r.handle().TakeStray(); err != nil {
		return Status{}, err
	}
	origin := r.handle().Origin()
	if op, ok := err.(*engine.OpError); ok {
		waiter, err = op.Name, op.Err
	} else if outcome == engine.Finished {
		waiter = origin.Starter().String()
	}
	return result(r.handle().Group(), waiter, origin.Peer(), s, err)
}

// Wait returns the request's result. If the context ends first, the request
// stays pending. Waiting for a spent request is [ErrInvalid].
func (r Request) Wait(ctx context.Context) (Status, error) {
	status, outcome, err := r.handle().Wait(ctx, "Wait")
	if err == nil {
		return statusOf(status), nil
	}
	return r.report("Wait", status, outcome, err)
}

// Test is Wait without the waiting. It reports whether the request has finished.
// A receive from [AnySource] that has outlived the other ranks has not, until it is cancelled.
func (r Request) Test() (Status, bool, error) {
	s, outcome, err := r.handle().Test()
	status, err := r.report("Test", s, outcome, err)
	return status, outcome != engine.Pending, err
}

// Cancel withdraws the request if it has not been matched, and its result is
// then [context.Canceled]. Otherwise it finishes as usual, as do a small send
// that has already gone and a call that all ranks make. Either way the result must
// still be waited for.
func (r Request) Cancel() { r.handle().Cancel() }

// WaitAll finishes all the requests, skipping zero and spent ones, and returns
// the first error. If the context ends, those not finished stay pending.
func WaitAll(ctx context.Context, reqs ...Request) error {
	const name = "WaitAll"
	var first error
	for len(reqs) > 0 {
		i, status, outcome, err := engine.WaitRun(ctx, name, reqs)
		if outcome == engine.Spent {
			first = cmp.Or(first, reqs[i].handle().TakeStray())
		} else if err != nil {
			_, err = reqs[i].report(name, status, outcome, err)
			first = cmp.Or(first, err)
		}
		reqs = reqs[i+1:]
	}
	return first
}

// WaitAny returns the index and the result of one request that has finished,
// skipping zero and spent ones. The index is -1 if none is live, or if the
// context ends.
func WaitAny(ctx context.Context, reqs ...Request) (int, Status, error) {
	for i := range reqs {
		if err := reqs[i].handle().TakeStray(); err != nil {
			return i, Status{}, err
		}
	}
	g, err := engine.GroupOf(reqs)
	i, s := -1, engine.Status{}
	if g != nil && err == nil {
		i, s, err = engine.WaitAny(ctx, g, reqs)
	}
	switch {
	case err == nil:
		return i, statusOf(s), nil
	case i < 0:
		return -1, Status{}, opError(g, "WaitAny", NoRank, err)
	}
	status, err := reqs[i].report("WaitAny", s, engine.Finished, err)
	return i, status, err
}

// Done is the result of one of the requests given to [WaitEach].
type Done struct {
	Index  int // among those requests, or -1
	Status Status
	Err    error
}

// WaitEach yields the results of the requests as they finish, skipping zero and
// spent ones. Unlike a loop over [WaitAny], it takes time in proportion to their number.
//
// If the context ends, the last Done has Index -1 and the context's error. Then, as
// after a break, the requests that have not been yielded stay pending.
func WaitEach(ctx context.Context, reqs ...Request) iter.Seq[Done] {
	return func(yield func(Done) bool) {
		const name = "WaitEach"
		handles := make([]engine.Handle, len(reqs)) // the loop's body may reuse reqs
		for i, r := range reqs {
			handles[i] = r.handle()
		}
		for i, h := range handles {
			if err := h.TakeStray(); err != nil && !yield(Done{Index: i, Err: err}) {
				return
			}
		}
		g, err := engine.GroupOf(handles)
		if g != nil && err == nil {
			err = engine.WaitEach(ctx, g, handles, func(i int, s engine.Status, err error) bool {
				status, err := Request(handles[i]).report(name, s, engine.Finished, err)
				return yield(Done{i, status, err})
			})
		}
		if err != nil {
			yield(Done{Index: -1, Err: opError(g, name, NoRank, err)})
		}
	}
}
