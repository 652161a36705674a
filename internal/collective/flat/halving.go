package flat

import (
	"context"
	"math/bits"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Recursive halving: a dissemination allgather run backwards. Each rank hands
// the far half of the blocks that it is reducing to the rank 2^k places on, and
// so ends with only its own. Any p works, with no rank sitting out. Reductions
// must be commutative. A block is finished by one rank, so all get the same bits.
//
// Rabenseifner's allreduce follows that with a dissemination allgather, and his
// reduce with a gather up a binomial tree.
//
// Cost, for a vector of n bytes: ⌈log₂ p⌉ rounds in which each rank sends under
// n in all, to as many peers. An allreduce or a reduce takes twice the rounds,
// and a rank sends under 2n. Each Segment of the vector adds at most a round,
// and a reduce starts afresh for each choose.Shape.Workspace.

// halve leaves the reduction of this member's block in its place in work. The
// blocks lie alike in work and src, which may be the same.
func halve(ctx context.Context, t *collective.Team, work, src []byte, c circle, op *reduce.Op) error {
	distance := 1 << (bits.Len(uint(t.Size-1)) - 1)
	// The first round reads src. These are the blocks that it neither sends nor reduces.
	for _, s := range c.unwrap(c.run(t, t.After(t.Rank, t.Size-distance), 2*distance-t.Size)) {
		Place(s.Of(work), s.Of(src))
	}
	step := max(t.Segment()/op.Element, 1) * op.Element
	for ; distance > 0; distance, src = distance/2, work {
		count, from, to := min(distance, t.Size-distance), t.After(t.Rank, -distance), t.After(t.Rank, distance)
		kept, given := c.run(t, t.Rank, count), c.run(t, to, count)
		for done := 0; done < max(kept.Len(), given.Len(), 1); done += step {
			in, out := kept.cut(done, step), given.cut(done, step)
			halves, incoming := c.unwrap(in), t.Scratch(collective.Incoming, in.Len())
			first, second := incoming[:halves[0].Len()], incoming[halves[0].Len():]
			if done < max(kept.Len(), 1) {
				startBoth(t.StartRecv, from, first, second)
			}
			if done < max(given.Len(), 1) {
				c.start(t.StartSend, to, src, out)
			}
			if err := t.Complete(ctx); err != nil {
				return err
			}
			op.Apply(halves[0].Of(work), halves[0].Of(src), first)
			op.Apply(halves[1].Of(work), halves[1].Of(src), second)
		}
	}
	return nil
}

// Halve reduces blocks that lie in work from this member's own onwards, round the
// team, so that no message wraps. The ith of them begins at start(i), and the result at 0.
func Halve(ctx context.Context, t *collective.Team, work []byte, start func(i int) int, op *reduce.Op) error {
	return halve(ctx, t, work, work, circle{first: t.Rank, size: len(work), offset: start}, op)
}

func halvingReduceScatter(ctx context.Context, t *collective.Team, dst []byte, src func(member int) []byte, op *reduce.Op) error {
	shape := t.Shape()
	for piece := range Cut(len(dst), shape.Workspace()/t.Size, op.Element).All {
		size := piece.Len()
		work := t.Scratch(collective.Partial, t.Size*size)
		for i := range t.Size {
			copy(Block(work, i, size), piece.Of(src(t.After(t.Rank, i))))
		}
		if err := Halve(ctx, t, work, func(i int) int { return i * size }, op); err != nil {
			return err
		}
		copy(piece.Of(dst), work)
	}
	return nil
}

func rabenseifnerAllreduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op) error {
	start := func(member int) int { return Span{0, len(src)}.Share(member, t.Size, op.Element).Start }
	if err := halve(ctx, t, dst, src, circle{size: len(src), offset: start}, op); err != nil {
		return err
	}
	return disseminationAllgather(ctx, t, dst, start)
}

func rabenseifnerReduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, root int) error {
	shape := t.Shape()
	parent, reach := tree(t, root)
	for lap := range Cut(len(src), shape.Workspace(), op.Element).All {
		work := lap.Of(dst)
		if t.Rank != root {
			work = t.Scratch(collective.Partial, lap.Len())
		}
		c := circle{size: lap.Len(), offset: func(member int) int { return Span{0, lap.Len()}.Share(member, t.Size, op.Element).Start }}
		if err := halve(ctx, t, work, lap.Of(src), c, op); err != nil {
			return err
		}
		for distance := 1; distance < reach; distance *= 2 {
			child := t.After(t.Rank, distance)
			c.start(t.StartRecv, child, work, c.run(t, child, min(distance, reach-distance)))
		}
		err := t.Complete(ctx)
		if err == nil && t.Rank != root {
			c.start(t.StartSend, parent, work, c.run(t, t.Rank, reach))
			err = t.Complete(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
