package conformance

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"strings"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// finishers are the ways to get a request's result. They differ in which goroutine does the work.
var finishers = []func(context.Context, comm.Request) error{
	func(ctx context.Context, request comm.Request) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		return comm.WaitAll(ctx, request)
	},
	func(ctx context.Context, request comm.Request) error {
		_, err := request.Wait(context.WithoutCancel(ctx))
		return err
	},
	func(ctx context.Context, request comm.Request) error {
		for polls := 0; ctx.Err() == nil; polls++ {
			if _, done, err := request.Test(); done {
				return err
			}
			runtime.Gosched()
			if polls > 10 { // with no idle CPU, the runtime looks at sockets only every 10 ms
				time.Sleep(time.Microsecond)
			}
		}
		_, err := request.Wait(ctx)
		return err
	},
	func(ctx context.Context, request comm.Request) error {
		_, _, err := comm.WaitAny(ctx, comm.Request{}, request)
		return err
	},
	func(ctx context.Context, request comm.Request) (err error) {
		for done := range comm.WaitEach(ctx, request, request) {
			err = done.Err
		}
		return err
	},
}

// finish is wait for a collective, behind which the rank may first make others.
func (r *run[T]) finish(request comm.Request) error {
	r.meanwhile()
	return r.wait(request)
}

// wait gets a request's result, in a way that depends on the trial and the rank. It
// never leaves the request pending, even if the context ends.
func (r *run[T]) wait(request comm.Request) error {
	err := finishers[mix(r.Seed, uint64(r.rank))%uint64(len(finishers))](r.ctx, request)
	if op, ok := errors.AsType[*comm.OpError](err); ok && strings.HasPrefix(op.Op, "comm.Wait") && r.ctx.Err() != nil {
		_, err = request.Wait(context.WithoutCancel(r.ctx))
	}
	return err
}

// started runs the whole trial as the function of a Start.
func (r *run[T]) started() error {
	inner := r.Trial
	inner.Started = false
	return r.finish(coll.Start(r.c, func(ctx context.Context, c *comm.Comm) error { return Run(ctx, c, inner) }))
}

// series starts three collectives in one turn, of which the last is never waited
// for there, and one more behind them.
func (r *run[T]) series() error {
	sum, src := r.pair(r.Count)
	first, second := r.buffer(r.Count, r.input(r.rank)), r.buffer(r.Count, r.input(r.rank))
	var unwaited comm.Request
	series := coll.Start(r.c, func(ctx context.Context, c *comm.Comm) error {
		err := cmp.Or(coll.Allreduce(ctx, c, sum, src, r.op), coll.Barrier(ctx, c))
		unwaited = coll.Ibcast(c, first, r.Root)
		return err
	})
	behind := coll.Ibcast(r.c, second, r.size-1)
	lastErr := r.finish(behind)
	return cmp.Or(r.finish(series), comm.WaitAll(r.ctx, unwaited), lastErr,
		r.expect("sum", sum, r.reduction(r.size)), r.expect("first", first, r.input(r.Root)), r.expect("second", second, r.input(r.size-1)))
}
