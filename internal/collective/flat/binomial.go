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
	// Children's segments arrive in two buffers by turns, so that the next
	// receive is posted while the last is reduced.
	var incoming []byte
	use, spare := collective.Incoming, collective.Ahead
	expect := func(distance, size int) {
		use, spare = spare, use
		incoming = t.Scratch(use, size)
		t.StartRecv(t.After(t.Rank, distance), incoming)
	}
	for segment := range Cut(len(src), t.Segment(), op.Element).All {
		if segment.Start == 0 && reach > 1 {
			expect(1, segment.Len())
		}
		partial := segment.Of(src)
		for distance := 1; distance < reach; distance *= 2 {
			if err := t.Complete(ctx); err != nil { // and so the last segment's send
				return err
			}
			arrived, sum := incoming, segment.Of(dst)
			if 2*distance < reach {
				expect(2*distance, segment.Len())
			} else if left := len(src) - segment.End; left > 0 {
				expect(1, min(left, segment.Len()))
			}
			if t.Rank != root {
				sum = t.Scratch(collective.Partial, segment.Len())
			}
			op.Apply(sum, partial, arrived)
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
