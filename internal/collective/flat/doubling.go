package flat

import (
	"context"
	"math/bits"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Recursive doubling: in round k, ranks 2^k apart combine what they have.
// Operands stay in rank order, but are regrouped.
//
// Cost: ⌈log₂ p⌉ rounds of n bytes; in an allreduce, one more if p is not a power of two.

// doublingAllreduce gives every rank the same bits, since both partners compute
// lower op higher. Past a power of two, the first ranks pair up, and the even
// one of each pair sits out.
func doublingAllreduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op) error {
	players := 1 << (bits.Len(uint(t.Size)) - 1)
	pairs := t.Size - players
	paired := t.Rank < 2*pairs
	player := max(t.Rank/2, t.Rank-pairs)
	memberOf := func(player int) int { return min(2*player+1, player+pairs) }

	for segment := range Cut(len(src), t.Segment(), op.Element).All {
		result, partial := segment.Of(dst), segment.Of(src)
		incoming := t.Scratch(collective.Incoming, segment.Len())
		combine := func(from, to int) error {
			if err := t.Exchange(ctx, incoming, from, partial, to); err != nil {
				return err
			}
			if from < t.Rank {
				op.Apply(result, incoming, partial)
			} else {
				op.Apply(result, partial, incoming)
			}
			partial = result
			return nil
		}

		var err error
		if paired && t.Rank%2 == 0 {
			if err = t.Send(ctx, partial, t.Rank+1); err == nil {
				err = t.Recv(ctx, result, t.Rank+1)
			}
		} else {
			if paired {
				err = combine(t.Rank-1, collective.Nobody)
			}
			for bit := 1; err == nil && bit < players; bit *= 2 {
				err = combine(memberOf(player^bit), memberOf(player^bit))
			}
			if err == nil && paired {
				err = t.Send(ctx, result, t.Rank-1)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func doublingScan(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op, exclusive bool) error {
	for segment := range Cut(len(src), t.Segment(), op.Element).All {
		result := segment.Of(dst)
		incoming, partial := t.Scratch(collective.Incoming, segment.Len()), t.Scratch(collective.Partial, segment.Len())
		copy(partial, segment.Of(src))
		for distance := 1; distance < t.Size; distance *= 2 {
			from, to := t.InLine(-distance), t.InLine(distance)
			if err := t.Exchange(ctx, incoming, from, partial, to); err != nil {
				return err
			}
			if from == collective.Nobody {
				continue
			}
			op.Apply(partial, incoming, partial)
			if exclusive && distance == 1 {
				copy(result, incoming)
			} else if exclusive {
				op.Apply(result, incoming, result)
			}
		}
		if !exclusive {
			copy(result, partial)
		}
	}
	return nil
}
