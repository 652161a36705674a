package algo

import (
	"context"
	"math/bits"

	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Binomial tree: counting from the root, rank r's parent is r without its
// lowest bit, and its children cover the ranks just after it.
//
// Cost: ⌈log₂ p⌉ rounds of n bytes.

// tree returns this member's parent, or nobody, and a bound on the distances to
// its children, which are the powers of two below it.
func (t *team) tree(root int) (parent, reach int) {
	r := t.after(t.rank, -root)
	if r == 0 {
		return nobody, t.size
	}
	return t.after(t.rank, -(r & -r)), min(r&-r, t.size-r)
}

func binomialBcast(ctx context.Context, t *team, buf []byte, root int) error {
	parent, reach := t.tree(root)
	if err := t.recv(ctx, buf, parent); err != nil {
		return err
	}
	for distance := 1 << bits.Len(uint(reach-1)) / 2; distance > 0; distance /= 2 {
		t.startSend(t.after(t.rank, distance), buf)
	}
	return t.Complete(ctx)
}

func binomialReduce(ctx context.Context, t *team, dst, src []byte, op *reduce.Op, root int) error {
	top := root
	if !op.AnyOrder() {
		top = 0 // only this tree keeps rank order
	}
	parent, reach := t.tree(top)
	if t.rank == top && top != root {
		parent = root
	}
	for segment := range cut(len(src), t.Segment(), op.Element).all {
		partial := segment.of(src)
		for distance := 1; distance < reach; distance *= 2 {
			incoming, sum := t.Scratch(incomingScratch, segment.len()), t.Scratch(partialScratch, segment.len())
			if err := t.recv(ctx, incoming, t.after(t.rank, distance)); err != nil {
				return err
			}
			op.Apply(sum, partial, incoming)
			partial = sum
		}
		err := t.send(ctx, partial, parent)
		if err == nil && t.rank == root {
			if top == root {
				place(segment.of(dst), partial)
			} else {
				err = t.recv(ctx, segment.of(dst), top)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
