package conformance

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/hierarchy"
)

func (r *run[T]) sliceCall() error {
	switch r.Kind {
	case Barrier:
		return coll.Barrier(r.ctx, r.c)
	case Ibarrier:
		return r.finish(coll.Ibarrier(r.c))
	case Start:
		return r.series()
	case Share:
		return r.share()
	case Window:
		return r.window()
	case Exchange:
		return r.exchange()
	case ReduceScatterv:
		return r.reduceScatterv()
	case Bcast, TwoLevelBcast, Ibcast:
		return r.bcast()
	case Reduce, Ireduce, Allreduce, Iallreduce, TwoLevelAllreduce, Scan, Exscan:
		return r.reduce()
	case ReduceScatter, IreduceScatter:
		return r.reduceScatter()
	case Gather, Allgather, Iallgather, Gatherv, Allgatherv:
		return r.gather()
	case Scatter, Scatterv:
		return r.scatter()
	default:
		return r.alltoall()
	}
}

func (r *run[T]) bcast() error {
	content, bcast := r.junk(), coll.Bcast[T]
	if r.rank == r.Root {
		content = r.input(r.Root)
	}
	if r.Kind == TwoLevelBcast {
		bcast = hierarchy.Bcast[T]
	}
	buf := r.buffer(r.Count, content)
	if r.Kind == Ibcast {
		return cmp.Or(r.finish(coll.Ibcast(r.c, buf, r.Root)), r.expect("buf", buf, r.input(r.Root)))
	}
	return cmp.Or(bcast(r.ctx, r.c, buf, r.Root), r.expect("buf", buf, r.input(r.Root)))
}

func (r *run[T]) reduce() (err error) {
	dst, src := r.pair(r.Count)
	operands := r.size // or 0 if dst must be left alone
	switch r.Kind {
	case Allreduce:
		err = coll.Allreduce(r.ctx, r.c, dst, src, r.op)
	case Iallreduce:
		err = r.finish(coll.Iallreduce(r.c, dst, src, r.op))
	case TwoLevelAllreduce:
		err = hierarchy.Allreduce(r.ctx, r.c, dst, src, r.op)
	case Scan:
		operands, err = r.rank+1, coll.Scan(r.ctx, r.c, dst, src, r.op)
	case Exscan:
		operands, err = r.rank, coll.Exscan(r.ctx, r.c, dst, src, r.op)
	default:
		if r.rank != r.Root {
			operands = 0
			if r.Seed%2 == 0 {
				dst = nil
			}
		}
		if r.Kind == Ireduce {
			err = r.finish(coll.Ireduce(r.c, dst, src, r.op, r.Root))
		} else {
			err = coll.Reduce(r.ctx, r.c, dst, src, r.op, r.Root)
		}
	}
	want := r.junk()
	if operands > 0 {
		want = r.reduction(operands)
	} else if r.InPlace.has(r.rank) {
		want = r.input(r.rank)
	}
	return cmp.Or(err, r.expect("dst", dst, want))
}

func (r *run[T]) reduceScatter() (err error) {
	dst, src := r.pair(r.size * r.Count)
	dst = dst[(r.rank+r.Root)%r.size*r.Count:][:r.Count] // any block will do
	if r.Kind == IreduceScatter {
		err = r.finish(coll.IreduceScatter(r.c, dst, src, r.op))
	} else {
		err = coll.ReduceScatter(r.ctx, r.c, dst, src, r.op)
	}
	return cmp.Or(err, r.expect("dst", dst, r.reduction(r.size).from(r.rank*r.Count)))
}

func (r *run[T]) reduceScatterv() error {
	inPlace := r.InPlace.has(r.rank)
	_, parts := r.parts(func(to int) int { return r.length(r.Root, to) })
	for to, part := range parts {
		r.sent(r.rank, to).fill(part)
		if to != r.rank || !inPlace {
			r.keep(part, r.sent(r.rank, to))
		}
	}
	dst := parts[r.rank]
	if !inPlace {
		dst = r.buffer(len(dst), r.junk())
	}
	err := coll.ReduceScatterv(r.ctx, r.c, dst, parts, r.op)
	return cmp.Or(err, r.expect("dst", dst, r.reduction(r.size).from(r.rank*(r.Count+1))))
}

// exchange is between most pairs of ranks, or round a ring, or between none.
func (r *run[T]) exchange() error {
	sends := func(from, to int) bool {
		return to == (from+1)%r.size && r.Seed%4 != 3 || r.Seed%2 == 0 && mix(^r.Seed, uint64(from*r.size+to))%3 != 0
	}
	_, parts := r.outgoing(true)
	out := map[int][]T{}
	for to, part := range parts {
		if sends(r.rank, to) {
			out[to] = part
		}
	}
	in, err := coll.Exchange(r.ctx, r.c, out)
	for from := 0; err == nil && from < r.size; from++ {
		part, came := in[from]
		if came != sends(from, r.rank) || came && len(part) != r.length(from, r.rank) {
			return fmt.Errorf("from rank %d came %d elements (%v)", from, len(part), came)
		}
		err = r.expect(fmt.Sprintf("in[%d]", from), part, r.sent(from, r.rank))
	}
	return err
}

func (r *run[T]) uneven() bool {
	return slices.Contains([]Kind{Gatherv, Allgatherv, Scatterv, Alltoallv, ReduceScatterv, Exchange, Window}, r.Kind)
}

// length is how many elements one rank sends another. It is the same both ways
// if either works in place.
func (r *run[T]) length(from, to int) int {
	if !r.uneven() {
		return r.Count
	}
	if r.InPlace.has(from) || r.InPlace.has(to) {
		from, to = min(from, to), max(from, to)
	}
	lengths := [...]int{0, r.Count / 3, r.Count, r.Count, r.Count + 1}
	return lengths[mix(r.Seed, uint64(from*r.size+to))%uint64(len(lengths))]
}

// parts returns a buffer of junk and a part of it for each rank. In an uneven
// call they lie in reverse order.
func (r *run[T]) parts(length func(rank int) int) (whole []T, parts [][]T) {
	total, order := 0, make([]int, r.size)
	for rank := range order {
		total, order[rank] = total+length(rank), rank
	}
	if r.uneven() {
		slices.Reverse(order)
	}
	whole, parts = r.buffer(total, r.junk()), make([][]T, r.size)
	rest := whole
	for _, rank := range order {
		parts[rank], rest = rest[:length(rank)], rest[length(rank):]
	}
	return whole, parts
}

// sent is what one rank sends another in a scatter or an all-to-all.
func (r *run[T]) sent(from, to int) sequence[T] { return r.input(from).from(to * (r.Count + 1)) }

func (r *run[T]) expectParts(parts [][]T, want func(rank int) sequence[T]) error {
	for rank, part := range parts {
		if err := r.expect("", part, want(rank)); err != nil {
			return fmt.Errorf("dst[%d]%w", rank, err)
		}
	}
	return nil
}

func (r *run[T]) gather() (err error) {
	length := func(rank int) int { return r.length(rank, r.Root) }
	var whole, src []T
	var parts [][]T
	if r.rank == r.Root || !r.Kind.Rooted() {
		whole, parts = r.parts(length)
	}
	if parts != nil && r.InPlace.has(r.rank) {
		src = r.input(r.rank).fill(parts[r.rank])
	} else {
		src = r.source(length(r.rank), r.input(r.rank))
	}
	switch r.Kind {
	case Gather:
		err = coll.Gather(r.ctx, r.c, whole, src, r.Root)
	case Allgather:
		err = coll.Allgather(r.ctx, r.c, whole, src)
	case Iallgather:
		err = r.finish(coll.Iallgather(r.c, whole, src))
	case Gatherv:
		err = coll.Gatherv(r.ctx, r.c, parts, src, r.Root)
	default:
		err = coll.Allgatherv(r.ctx, r.c, parts, src)
	}
	return cmp.Or(err, r.expectParts(parts, r.input))
}

// outgoing returns the parts that this rank sends. With keep they must not change.
func (r *run[T]) outgoing(keep bool) (whole []T, parts [][]T) {
	whole, parts = r.parts(func(to int) int { return r.length(r.rank, to) })
	for to, part := range parts {
		r.sent(r.rank, to).fill(part)
		if keep {
			r.keep(part, r.sent(r.rank, to))
		}
	}
	return whole, parts
}

func (r *run[T]) scatter() (err error) {
	var whole, dst []T
	var parts [][]T
	if r.rank == r.Root {
		whole, parts = r.outgoing(true)
	}
	if parts != nil && r.InPlace.has(r.rank) {
		dst = parts[r.rank]
	} else {
		dst = r.buffer(r.length(r.Root, r.rank), r.junk())
	}
	if r.uneven() {
		err = coll.Scatterv(r.ctx, r.c, dst, parts, r.Root)
	} else {
		err = coll.Scatter(r.ctx, r.c, dst, whole, r.Root)
	}
	return cmp.Or(err, r.expect("dst", dst, r.sent(r.Root, r.rank)))
}

func (r *run[T]) alltoall() (err error) {
	inPlace := r.InPlace.has(r.rank)
	src, srcParts := r.outgoing(!inPlace)
	dst, dstParts := src, srcParts
	if !inPlace {
		dst, dstParts = r.parts(func(from int) int { return r.length(from, r.rank) })
	}
	switch r.Kind {
	case Alltoallv:
		err = coll.Alltoallv(r.ctx, r.c, dstParts, srcParts)
	case Ialltoall:
		err = r.finish(coll.Ialltoall(r.c, dst, src))
	default:
		err = coll.Alltoall(r.ctx, r.c, dst, src)
	}
	return cmp.Or(err, r.expectParts(dstParts, func(from int) sequence[T] { return r.sent(from, r.rank) }))
}
