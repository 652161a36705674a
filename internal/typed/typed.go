// Package typed is the generic skin that coll and hierarchy share. It checks a
// collective's arguments inside the collective, so that a mistake on one rank
// breaks the communicator and no peer waits for ever.
package typed

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/algo"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Call is a collective as the user made it.
type Call struct {
	Kind  engine.Kind
	Type  *datatype.Info // nil if it moves no data
	Count int            // or engine.NoCount
	Op    reduce.Code
	Root  int // if the kind has one
	Bytes int // for -trace and -stats
}

// Run checks what every kind of call has in common, and runs body as call.
func (call *Call) Run(c *comm.Comm, body func(g *engine.Group) error) error {
	g := (*engine.Group)(c)
	signature := engine.Call{Kind: call.Kind, Count: int64(call.Count), Op: call.Op, Root: engine.NoRoot}
	traits := call.Kind.Traits()
	if traits.Rooted {
		signature.Root = int32(call.Root)
	}
	if call.Type != nil {
		signature.Type = call.Type.ID
	}
	err := algo.Run(g, &signature, &call.Bytes, func() error {
		switch {
		case traits.Rooted && uint(call.Root) >= uint(g.Size()):
			return g.BadRank("root", call.Root)
		case traits.Reduces && call.Op == reduce.None:
			return Invalid("the operator is nil")
		case call.Type != nil && !call.Type.Plain:
			if traits.ForValues != 0 {
				return datatype.NotPlain(call.Type, traits.ForValues.FullName())
			}
			if err := datatype.Check(call.Type); err != nil {
				return err
			}
		}
		return body(g)
	})
	return Wrap(g, call.Kind, err)
}

// Wrap makes a collective's error, if any, into what the user sees.
func Wrap(g *engine.Group, kind engine.Kind, err error) error {
	if err == nil {
		return nil
	}
	return opError(g, kind, err)
}

func opError(g *engine.Group, kind engine.Kind, err error) error {
	rank, peer := g.Parties(err, comm.NoRank)
	return &comm.OpError{Op: kind.FullName(), Rank: rank, Peer: peer, Err: err}
}

// Invalid returns an ErrInvalid.
func Invalid(format string, args ...any) error {
	return fault.New(fault.ErrInvalid, format, args...)
}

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

// Bcast is coll.Bcast or hierarchy.Bcast.
func Bcast[T any](ctx context.Context, c *comm.Comm, kind engine.Kind, buf []T, root int) error {
	data := sys.Bytes(buf)
	call := Call{Kind: kind, Type: datatype.Of[T](), Count: len(buf), Root: root, Bytes: len(data)}
	return call.Run(c, func(g *engine.Group) error {
		if kind == engine.TwoLevelBcast {
			return algo.TwoLevelBcast(ctx, g, data, root)
		}
		return algo.Bcast(ctx, g, data, root)
	})
}

// Reduction is any collective that combines slices element by element.
func Reduction[T any](ctx context.Context, c *comm.Comm, kind engine.Kind, dst, src []T, r reduce.Reducer[T], root int) error {
	in, out := sys.Bytes(src), sys.Bytes(dst)
	call := Call{Kind: kind, Type: datatype.Of[T](), Count: len(src), Op: r.Code, Root: root, Bytes: len(in)}
	return call.Run(c, func(g *engine.Group) error {
		if kind == engine.Reduce && g.Rank() != root || kind == engine.Exscan && g.Rank() == 0 && len(dst) == 0 {
			out = nil
		} else if err := CheckAlike(dst, src); err != nil {
			return err
		}
		var op reduce.Op
		r.Bind(&op, call.Type)
		return Reduce(ctx, g, kind, out, in, &op, root)
	})
}

// Reduce runs the reduction of that kind, of slices or of plain values.
func Reduce(ctx context.Context, g *engine.Group, kind engine.Kind, dst, src []byte, op *reduce.Op, root int) error {
	switch kind {
	case engine.Allreduce, engine.AllreduceValue:
		return algo.Allreduce(ctx, g, dst, src, op)
	case engine.TwoLevelAllreduce:
		return algo.TwoLevelAllreduce(ctx, g, dst, src, op)
	case engine.Reduce, engine.ReduceValue:
		return algo.Reduce(ctx, g, dst, src, op, root)
	default:
		return algo.Scan(ctx, g, dst, src, op, kind == engine.Exscan || kind == engine.ExscanValue)
	}
}
