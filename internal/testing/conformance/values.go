package conformance

import (
	"cmp"
	"fmt"

	"github.com/shmcomm/shmcomm/coll"
)

func (r *run[T]) valueCall() error {
	mine := r.source(r.size, r.input(r.rank))
	v, atRoot := mine[0], r.rank == r.Root
	// A result that a rank is not due is the zero value, or nil.
	zero := func(int) (none T) { return none }
	reduction := func(operands int, due bool) sequence[T] {
		if !due {
			return zero
		}
		return r.reduction(operands)
	}
	column := func(i int) sequence[T] { return func(rank int) T { return r.input(rank)(i) } }

	var got T
	var want sequence[T]
	var err error
	switch r.Kind {
	case BcastValue:
		got, err = coll.BcastValue(r.ctx, r.c, v, r.Root)
		want = r.input(r.Root)
	case ReduceValue:
		got, err = coll.ReduceValue(r.ctx, r.c, v, r.op, r.Root)
		want = reduction(r.size, atRoot)
	case AllreduceValue:
		got, err = coll.AllreduceValue(r.ctx, r.c, v, r.op)
		want = r.reduction(r.size)
	case ScanValue:
		got, err = coll.ScanValue(r.ctx, r.c, v, r.op)
		want = r.reduction(r.rank + 1)
	case ExscanValue:
		got, err = coll.ExscanValue(r.ctx, r.c, v, r.op)
		want = reduction(r.rank, r.rank > 0)
	case ScatterValue:
		if !atRoot {
			mine = nil
		}
		got, err = coll.ScatterValue(r.ctx, r.c, mine, r.Root)
		want = r.input(r.Root).from(r.rank)
	case GatherValue:
		all, err := coll.GatherValue(r.ctx, r.c, v, r.Root)
		if !atRoot && all == nil {
			return err
		}
		return cmp.Or(err, r.expectOneEach(all, column(0)))
	case AllgatherValue:
		all, err := coll.AllgatherValue(r.ctx, r.c, v)
		return cmp.Or(err, r.expectOneEach(all, column(0)))
	default:
		all, err := coll.AlltoallValue(r.ctx, r.c, mine)
		return cmp.Or(err, r.expectOneEach(all, column(r.rank)))
	}
	return cmp.Or(err, r.expect("result", []T{got}, want))
}

func (r *run[T]) expectOneEach(got []T, want sequence[T]) error {
	if len(got) != r.size {
		return fmt.Errorf("got %d results, want one for each rank", len(got))
	}
	return r.expect("result", got, want)
}
