package flat

import (
	"context"
	"math/bits"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Binomial tree: counting from the root, rank r's parent is r without its
// lowest bit, and its children cover the ranks just after it.
//
// Cost: ⌈log₂ p⌉ rounds of n bytes, and the root has as many peers. Each rank
// receives n in a broadcast, and sends n in a reduce.

// tree returns this member's parent, or Nobody, and a bound on the distances to
// its children, which are the powers of two below it.
func tree(t *collective.Team, root int) (parent, reach int) {
	r := t.After(t.Rank, -root)
	if r == 0 {
		return collective.Nobody, t.Size
	}
	return t.After(t.Rank, -(r & -r)), min(r&-r, t.Size-r)
}

func binomialBcast(ctx context.Context, t *collective.Team, buf []byte, root int) error {
	parent, reach := tree(t, root)
	if err := t.Recv(ctx, buf, parent); err != nil {
		return err
	}
	for distance := 1 << bits.Len(uint(reach-1)) / 2; distance > 0; distance /= 2 {
		t.StartSend(t.After(t.Rank, distance), buf)
	}
	return t.Complete(ctx)
}

func binomialReduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, root int) error {
	top := root
	if !op.AnyOrder() {
		top = 0 // only this tree keeps rank order
	}
	parent, reach := tree(t, top)
	if t.Rank == top && top != root {
		parent = root
	}
	// Segments arrive in two buffers by turns, so that the next receives are posted while the last are reduced.
	shape, children := t.Shape(), bits.Len(uint(reach-1))
	use, spare := collective.Incoming, collective.Ahead
	expect := func(size int) []byte {
		use, spare = spare, use
		incoming := t.Scratch(use, children*size)
		for i := range children {
			t.StartRecv(t.After(t.Rank, 1<<i), Block(incoming, i, size))
		}
		return incoming
	}
	var incoming []byte
	for segment := range Cut(len(src), shape.TreeSegment(), op.Element).All {
		size, partial := segment.Len(), segment.Of(src)
		if children > 0 {
			if segment.Start == 0 {
				incoming = expect(size)
			}
			if err := t.Complete(ctx); err != nil { // and so the last segment's send
				return err
			}
			arrived, sum := incoming, incoming[:size]
			if left := len(src) - segment.End; left > 0 {
				incoming = expect(min(left, size))
			}
			if t.Rank == root {
				sum = segment.Of(dst)
			}
			foldBlocks(t, sum, partial, arrived, children, op)
			partial = sum
		}
		if parent != collective.Nobody {
			t.StartSend(parent, partial)
		}
		if t.Rank == root && top != root {
			if err := t.Complete(ctx); err != nil { // partial may lie in dst
				return err
			}
			if err := t.Recv(ctx, segment.Of(dst), top); err != nil {
				return err
			}
		}
	}
	return t.Complete(ctx)
}

// foldBlocks sets dst to own combined with each of the n blocks, in one pass over memory.
func foldBlocks(t *collective.Team, dst, own, blocks []byte, n int, op *reduce.Op) {
	sources := t.Parts(collective.Sources, 1+n)
	sources[0] = own
	for i := range n {
		sources[1+i] = Block(blocks, i, len(own))
	}
	op.Fold(dst, sources)
	sources[0] = nil // it would keep the caller's buffer alive
}
