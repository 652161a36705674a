package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Tree: a scan over a binary tree in which each rank lies between its two
// subtrees. Each subtree's total streams up, and then the total of all that
// precedes it streams down. Operands stay in rank order, but are regrouped.
//
// Cost: 2⌊log₂ p⌋ rounds, which the pieces follow each other through. A rank
// sends at most 3n bytes, to 3 peers. An exclusive scan first shifts the
// operands along by one rank, for a round and n bytes more.

// middle is the top of the subtree of the members from low up to high, or Nobody.
func middle(low, high int) int {
	if low == high {
		return collective.Nobody
	}
	return (low + high) / 2
}

func treeScan(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, exclusive bool) error {
	first, pieces := 0, Cut(len(src), t.Room(), op.Element)
	if exclusive {
		if err := shift(ctx, t, dst, src); err != nil || t.Rank == 0 {
			return err
		}
		first, src = 1, dst
	}
	low, high, parent := first, t.Size, collective.Nobody
	for top := middle(low, high); top != t.Rank; top = middle(low, high) {
		if parent = top; t.Rank < top {
			high = top
		} else {
			low = top + 1
		}
	}
	left, right := middle(low, t.Rank), middle(t.Rank+1, high)

	// Nobody needs the total of a subtree that ends with the last rank.
	upFrom, upTo := right, parent
	if high == t.Size {
		upFrom, upTo = collective.Nobody, collective.Nobody
	}
	for piece := range pieces.All {
		if err := totalUp(ctx, t, piece.Of(dst), piece.Of(src), op, left, upFrom, upTo); err != nil {
			return err
		}
	}
	for piece := range pieces.All {
		result := piece.Of(dst)
		if low > first {
			before := t.Scratch(collective.Incoming, piece.Len())
			if err := t.Recv(ctx, before, parent); err != nil {
				return err
			}
			if left != collective.Nobody {
				t.StartSend(left, before)
			}
			op.Apply(result, before, result)
		}
		if err := t.Send(ctx, result, right); err != nil {
			return err
		}
	}
	return nil
}

// totalUp sets dst to the total of the left subtree and src, and sends the parent that of the right too.
func totalUp(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, left, right, parent int) error {
	before, after := t.Scratch(collective.Incoming, len(src)), t.Scratch(collective.Partial, len(src))
	if left != collective.Nobody {
		t.StartRecv(left, before)
	}
	if err := t.Recv(ctx, after, right); err != nil {
		return err
	}
	if left != collective.Nobody {
		op.Apply(dst, before, src)
	} else {
		Place(dst, src)
	}
	if right == collective.Nobody {
		return t.Send(ctx, dst, parent)
	}
	op.Apply(after, dst, after)
	return t.Send(ctx, after, parent)
}

// shift puts each member's src in the next one's dst.
func shift(ctx context.Context, t *collective.Team, dst, src []byte) error {
	for segment := range Cut(len(src), t.Segment(), 1).All {
		incoming := t.Scratch(collective.Incoming, segment.Len()) // dst may be src
		if err := t.Exchange(ctx, incoming, t.InLine(-1), segment.Of(src), t.InLine(1)); err != nil {
			return err
		}
		if t.Rank > 0 {
			copy(segment.Of(dst), incoming)
		}
	}
	return nil
}
