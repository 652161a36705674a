package coll

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/guard"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// onNil is the request of a call on a nil communicator.
func onNil(k *kind) comm.Request {
	return comm.Request(engine.Stray(typed.Wrap(nil, k, fault.ErrNilComm)))
}

// Ibarrier starts a [Barrier]: its request finishes once every rank has called it.
func Ibarrier(c *comm.Comm) comm.Request {
	core, call := (*collective.Comm)(c), collective.Call{Kind: ibarrierKind}
	if core == nil {
		return onNil(ibarrierKind)
	}
	if core.OneStep(0) {
		if early := core.PostEarly(&call, nil, nil, collective.FromAll); early != nil {
			return comm.Request(early.Detach(nil))
		}
	}
	return comm.Request(core.Later(&call, nil, levels.Barrier))
}

// Ibcast starts a [Bcast]. Until its result has been reported the root may only
// read buf, and the others must leave it alone.
func Ibcast[T any](c *comm.Comm, buf []T, root int) comm.Request {
	call := collective.Call(typed.Even(ibcastKind, buf, root))
	return ibcast((*collective.Comm)(c), &call, sys.Bytes(buf))
}

func ibcast(c *collective.Comm, call *collective.Call, buf []byte) comm.Request {
	if c == nil {
		return onNil(ibcastKind)
	}
	g, root := c.Group(), call.Root
	var guard *guard.Guard
	var dst, src []byte
	valid := call.Type.Plain && uint(root) < uint(g.Size())
	switch {
	case !valid:
	case root == g.Rank():
		guard, _, src = g.Guard(nil, buf)
		buf = src
	default:
		guard, dst, _ = g.Guard(buf, nil)
		buf = dst
	}
	if valid && c.OneStep(len(buf)) {
		if early := c.PostEarly(call, dst, src, root); early != nil {
			return comm.Request(early.Detach(guard))
		}
	}
	return laterBcast(c, call, guard, buf)
}

func laterBcast(c *collective.Comm, call *collective.Call, guard *guard.Guard, buf []byte) comm.Request {
	root := call.Root
	return comm.Request(c.Later(call, guard, func(ctx context.Context, x *collective.Context) error {
		return levels.Bcast(ctx, x, buf, root)
	}))
}

// Iallreduce starts an [Allreduce]. Until its result has been reported the program
// may only read src, and must leave dst alone. Op may be called on another goroutine.
func Iallreduce[T any](c *comm.Comm, dst, src []T, op Op[T]) comm.Request {
	core, r, info, in, out := (*collective.Comm)(c), op.reducer(), datatype.Of[T](), sys.Bytes(src), sys.Bytes(dst)
	call := collective.Call{Kind: iallreduceKind, Type: info, Count: len(src), Op: r.Code, Bytes: len(in)}
	alike := len(dst) == len(src) && (sys.Same(out, in) || !sys.Overlap(out, in))
	switch {
	case core == nil:
		return onNil(iallreduceKind)
	case !alike || r.Code == reduce.None || !info.Plain:
		return comm.Request(core.Refuse(&call, typed.CheckAlike(dst, src))) // the call's own check finds the other two
	}
	var guard *guard.Guard
	if sys.Race {
		guard, out, in = core.Group().Guard(out, in)
	}
	var early *collective.Early
	if core.OneStep(max(len(in), info.Size)) {
		early = core.PostEarly(&call, out, in, collective.FromAll)
	}
	if early != nil {
		if early.Kernel = r.Code.Kernel(info); early.Kernel != nil {
			return comm.Request(early.Detach(guard))
		}
	}
	bound := new(reduce.Op)
	r.Bind(bound, info)
	if early != nil {
		early.Op = bound
		return comm.Request(early.Detach(guard))
	}
	return laterAllreduce(core, &call, guard, out, in, bound)
}

func laterAllreduce(c *collective.Comm, call *collective.Call, guard *guard.Guard, dst, src []byte, op *reduce.Op) comm.Request {
	return comm.Request(c.Later(call, guard, func(ctx context.Context, x *collective.Context) error {
		return levels.Allreduce(ctx, x, dst, src, op)
	}))
}

// Start makes any collectives non-blocking. When its turn comes it calls f, on any
// goroutine, and f makes them on the communicator that it is given, which has c's
// ranks and messages. The request finishes when f has returned and all that f started
// there is over. The context that f is given ends if c is closed or broken.
// A collective that f makes on c itself would wait for f, so it is [comm.ErrInvalid].
//
// If f fails or panics, that is the request's result, and it breaks c so that no rank
// waits for ever. The exception is an error with which a single call on c has refused
// on every rank, such as that of loading a checkpoint which is not there. That of
// spmd.Agree is not one: to keep c usable, f must store it and return nil.
//
// If no call takes the request's result, closing the world returns its failure. It
// also fails if nothing has waited for the request or tested it, and f was cut short.
func Start(c *comm.Comm, f func(ctx context.Context, c *comm.Comm) error) comm.Request {
	core, call := (*collective.Comm)(c), collective.Call{Kind: startKind}
	switch {
	case core == nil:
		return onNil(startKind)
	case f == nil:
		return comm.Request(core.Refuse(&call, typed.Invalid("the function is nil")))
	}
	return comm.Request(core.Start(&call, func(ctx context.Context, inner *collective.Comm) error {
		return f(ctx, (*comm.Comm)(inner))
	}))
}
