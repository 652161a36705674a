package coll

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// ReduceValue combines every rank's v. It returns the result at the root, and
// the zero value elsewhere.
func ReduceValue[T any](ctx context.Context, c *comm.Comm, v T, op Op[T], root int) (T, error) {
	return reduceValue(ctx, c, reduceValueKind, typed.ToRoot, v, op.reducer(), root)
}

// AllreduceValue combines every rank's v, and returns the result on every rank.
func AllreduceValue[T any](ctx context.Context, c *comm.Comm, v T, op Op[T]) (T, error) {
	return reduceValue(ctx, c, allreduceValueKind, typed.ToAll, v, op.reducer(), 0)
}

// ScanValue combines the v of every rank up to and including this one.
func ScanValue[T any](ctx context.Context, c *comm.Comm, v T, op Op[T]) (T, error) {
	return reduceValue(ctx, c, scanValueKind, typed.Inclusive, v, op.reducer(), 0)
}

// ExscanValue combines the v of every rank before this one. On rank 0 it
// returns the zero value.
func ExscanValue[T any](ctx context.Context, c *comm.Comm, v T, op Op[T]) (T, error) {
	return reduceValue(ctx, c, exscanValueKind, typed.Exclusive, v, op.reducer(), 0)
}

func reduceValue[T any](ctx context.Context, c *comm.Comm, k *kind, how typed.Reduction, v T, r reduce.Reducer[T], root int) (T, error) {
	return runValue(ctx, c, typed.Call{Kind: k, Op: r.Code, Root: root}, func(call valueCall[T]) (none T, _ error) {
		wanted := how.Wanted(call.Rank(), root)
		if !call.info.Plain {
			blob, err := call.reduceBlobs(ctx, how, v, r.Combiner, root)
			if !wanted {
				return none, err
			}
			return call.unpack(blob, err)
		}
		var op reduce.Op
		r.Bind(&op, call.info)
		staged := call.stage(v)
		if !wanted {
			return none, how.Run(ctx, call.Context, nil, staged, &op, root)
		}
		return call.unstage(staged, how.Run(ctx, call.Context, staged, staged, &op, root))
	})
}

func (v valueCall[T]) reduceBlobs(ctx context.Context, how typed.Reduction, x T, op reduce.Combiner[T], root int) ([]byte, error) {
	blob, err := v.pack(x)
	if err != nil {
		return nil, err
	}
	combine := func(a, b []byte) ([]byte, error) {
		left, err := v.unpack(a, nil)
		right, err := v.unpack(b, err)
		if err != nil {
			return nil, err
		}
		return datatype.Pack(op.Combine(left, right), v.info)
	}
	if how == typed.Inclusive || how == typed.Exclusive {
		return flat.ScanBlobs(ctx, v.Everyone(), blob, combine, how == typed.Exclusive)
	}
	blob, err = flat.ReduceBlobs(ctx, v.Everyone(), blob, combine, root)
	if err != nil || how == typed.ToRoot {
		return blob, err
	}
	return levels.BcastBlob(ctx, v.Context, blob, root)
}
