package coll

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/sys"
)

type operands = collective.Operands

// later starts a collective. Mistake is from the checks that are its own, and whole is as in Comm.Later.
func later(c *comm.Comm, call *typed.Call, mistake error, algorithm collective.Algorithm, a *operands, whole int) comm.Request {
	if c == nil {
		return comm.Request(engine.Stray(typed.Wrap(nil, call.Kind, fault.ErrNilComm)))
	}
	return comm.Request((*collective.Comm)(c).Later((*collective.Call)(call), mistake, algorithm, a, whole))
}

// reduction describes a call that combines src into dst.
func reduction[T any](call *typed.Call, k *kind, a *operands, dst, src []T, op Op[T]) *typed.Call {
	r := op.reducer()
	a.Dst, a.Src, call.Op = sys.Bytes(dst), sys.Bytes(src), r.Code
	r.Bind(&a.Op, typed.Even(call, k, src, a.Root).Type)
	return call
}

// Ibarrier starts a [Barrier]: its request finishes once every rank has called it.
func Ibarrier(c *comm.Comm) comm.Request {
	return later(c, &typed.Call{Kind: ibarrierKind}, nil, barrier, &operands{}, 0)
}

func barrier(ctx context.Context, x *collective.Context, _ *operands) error {
	return levels.Barrier(ctx, x)
}

// Ibcast starts a [Bcast]. Until its result has been reported the root may only
// read buf, and the others must leave it alone.
func Ibcast[T any](c *comm.Comm, buf []T, root int) comm.Request {
	call, a := typed.Even(new(typed.Call), ibcastKind, buf, root), operands{Dst: sys.Bytes(buf), Root: root}
	if rankOf(c) == root {
		a.Dst, a.Src = nil, a.Dst
	}
	return later(c, call, nil, bcast, &a, call.Bytes)
}

func bcast(ctx context.Context, x *collective.Context, a *operands) error {
	if x.Rank() == a.Root {
		return levels.Bcast(ctx, x, a.Src, a.Root)
	}
	return levels.Bcast(ctx, x, a.Dst, a.Root)
}

// Iallreduce starts an [Allreduce]. Until its result has been reported the program
// may only read src, and must leave dst alone. Op may be called on another goroutine,
// or inside any call of the rank that waits, so it must not need a lock that such a caller holds.
func Iallreduce[T any](c *comm.Comm, dst, src []T, op Op[T]) comm.Request {
	var a operands
	call := reduction(new(typed.Call), iallreduceKind, &a, dst, src, op)
	return later(c, call, typed.CheckAlike(dst, src), allreduce, &a, call.Bytes)
}

func allreduce(ctx context.Context, x *collective.Context, a *operands) error {
	return levels.Allreduce(ctx, x, a.Dst, a.Src, &a.Op)
}

// Ireduce starts a [Reduce], as [Iallreduce] does an Allreduce.
func Ireduce[T any](c *comm.Comm, dst, src []T, op Op[T], root int) comm.Request {
	var mistake error
	if rankOf(c) == root {
		mistake = typed.CheckAlike(dst, src)
	} else {
		dst = nil
	}
	a := operands{Root: root}
	call := reduction(new(typed.Call), ireduceKind, &a, dst, src, op)
	return later(c, call, mistake, reduceToRoot, &a, call.Bytes)
}

func reduceToRoot(ctx context.Context, x *collective.Context, a *operands) error {
	if x.Rank() != a.Root {
		a.Dst = nil
	}
	return levels.Reduce(ctx, x, a.Dst, a.Src, &a.Op, a.Root)
}

// IreduceScatter starts a [ReduceScatter], as [Iallreduce] does an Allreduce.
func IreduceScatter[T any](c *comm.Comm, dst, src []T, op Op[T]) comm.Request {
	var a operands
	call := reduction(new(typed.Call), ireduceScatterKind, &a, dst, src, op)
	call.Count = len(dst)
	return later(c, call, checkReduceScatter(c, dst, src), reduceScatter, &a, call.Bytes)
}

func reduceScatter(ctx context.Context, x *collective.Context, a *operands) error {
	return levels.ReduceScatter(ctx, x, a.Dst, a.Src, &a.Op)
}

// Iallgather starts an [Allgather]. Until its result has been reported the program
// may only read src, and must leave dst alone.
func Iallgather[T any](c *comm.Comm, dst, src []T) comm.Request {
	call, a := typed.Even(new(typed.Call), iallgatherKind, src, 0), operands{Dst: sys.Bytes(dst), Src: sys.Bytes(src)}
	return later(c, call, checkBlocks(c, "dst", dst, "src", src, rankOf(c)), allgather, &a, len(a.Dst))
}

func allgather(ctx context.Context, x *collective.Context, a *operands) error {
	return levels.Allgather(ctx, x, a.Dst, a.Src)
}

// Ialltoall starts an [Alltoall], as [Iallgather] does an Allgather.
func Ialltoall[T any](c *comm.Comm, dst, src []T) comm.Request {
	call, a := typed.Even(new(typed.Call), ialltoallKind, src, 0), operands{Dst: sys.Bytes(dst), Src: sys.Bytes(src)}
	return later(c, call, checkAlltoall(c, dst, src), alltoall, &a, call.Bytes)
}

func alltoall(ctx context.Context, x *collective.Context, a *operands) error {
	return levels.Alltoall(ctx, x, a.Dst, a.Src)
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
	call := typed.Call{Kind: startKind}
	if c == nil || f == nil {
		return later(c, &call, typed.Invalid("the function is nil"), nil, &operands{}, 0)
	}
	return comm.Request((*collective.Comm)(c).Start((*collective.Call)(&call), func(ctx context.Context, inner *collective.Comm) error {
		return f(ctx, (*comm.Comm)(inner))
	}))
}
