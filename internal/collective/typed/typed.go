// Package typed is the generic skin that the public packages share.
package typed

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Call is a collective as the user made it.
type Call collective.Call

// Run runs body as call. Body checks the arguments that are its own.
func (call *Call) Run(ctx context.Context, c *comm.Comm, body func(*collective.Context) error) error {
	if err := (*collective.Comm)(c).Run(ctx, (*collective.Call)(call), body); err != nil {
		return opError(c, (*collective.Call)(call).Name(), err)
	}
	return nil
}

// Wrap makes a collective's error, if any, into what the user sees.
func Wrap(c *comm.Comm, kind *collective.Kind, err error) error {
	if err == nil {
		return nil
	}
	return opError(c, kind.Name, err)
}

func opError(c *comm.Comm, name string, err error) error {
	rank, peer := (*collective.Comm)(c).Group().Parties(err, comm.NoRank)
	return &comm.OpError{Op: name, Rank: rank, Peer: peer, Err: err}
}

// Failed returns a request whose result is err, a *comm.OpError. The group may be nil.
func Failed(err error, g *engine.Group) engine.Handle {
	op := err.(*comm.OpError)
	if g == nil {
		return engine.Stray(op)
	}
	return g.Ended(engine.OriginOf(op.Peer, 0), nil, &engine.OpError{Name: op.Op, Err: op.Err})
}

// Invalid returns an ErrInvalid.
func Invalid(format string, args ...any) error { return fault.New(fault.ErrInvalid, format, args...) }

// CheckAlike checks that dst and src are of one length, and are the same slice or apart.
func CheckAlike[T any](dst, src []T) error {
	if len(dst) != len(src) {
		return Invalid("len(dst) is %d and len(src) is %d; they must be equal", len(dst), len(src))
	}
	if out, in := sys.Bytes(dst), sys.Bytes(src); !sys.Same(out, in) && sys.Overlap(out, in) {
		return Invalid("dst and src overlap without being the same slice")
	}
	return nil
}

// Even describes a call in which each rank's block is like this one. It fills in
// the caller's Call, since copying one that has just been written stalls the processor.
func Even[T any](call *Call, kind *collective.Kind, block []T, root int) *Call {
	call.Kind, call.Type, call.Count, call.Root, call.Bytes = kind, datatype.Of[T](), len(block), root, len(sys.Bytes(block))
	return call
}

// A Reduction is a way to combine slices element by element.
type Reduction uint8

const (
	ToAll Reduction = iota
	ToAllByLevel
	ToRoot
	Inclusive // a scan
	Exclusive
)

// Wanted reports whether a rank gets a result.
func (how Reduction) Wanted(rank, root int) bool {
	return !(how == ToRoot && rank != root || how == Exclusive && rank == 0)
}

// Run runs the reduction on bytes.
func (how Reduction) Run(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op, root int) error {
	switch how {
	case ToAll:
		return levels.Allreduce(ctx, x, dst, src, op)
	case ToAllByLevel:
		return levels.AllreduceByLevel(ctx, x, dst, src, op)
	case ToRoot:
		return levels.Reduce(ctx, x, dst, src, op, root)
	default:
		return levels.Scan(ctx, x, dst, src, op, how == Exclusive)
	}
}

// Reduce is a whole collective that combines slices.
func Reduce[T any](ctx context.Context, c *comm.Comm, kind *collective.Kind, how Reduction, dst, src []T, r reduce.Reducer[T], root int) error {
	call := Even(new(Call), kind, src, root)
	call.Op = r.Code
	return call.Run(ctx, c, func(x *collective.Context) error {
		out := sys.Bytes(dst)
		if !how.Wanted(x.Rank(), root) && (how == ToRoot || len(dst) == 0) {
			out = nil
		} else if err := CheckAlike(dst, src); err != nil {
			return err
		}
		var op reduce.Op
		r.Bind(&op, call.Type)
		return how.Run(ctx, x, out, sys.Bytes(src), &op, root)
	})
}
