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
// Cost: ⌈log₂ p⌉ rounds of n bytes.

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
	for segment := range Cut(len(src), t.Segment(), op.Element).All {
		partial := segment.Of(src)
		for distance := 1; distance < reach; distance *= 2 {
			incoming, sum := t.Scratch(collective.Incoming, segment.Len()), t.Scratch(collective.Partial, segment.Len())
			if err := t.Recv(ctx, incoming, t.After(t.Rank, distance)); err != nil {
				return err
			}
			op.Apply(sum, partial, incoming)
			partial = sum
		}
		err := t.Send(ctx, partial, parent)
		if err == nil && t.Rank == root {
			if top == root {
				place(segment.Of(dst), partial)
			} else {
				err = t.Recv(ctx, segment.Of(dst), top)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
