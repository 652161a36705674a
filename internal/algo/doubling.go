package algo

import (
	"context"
	"math/bits"

	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Recursive doubling: in round k, ranks 2^k apart combine what they have.
// Operands stay in rank order, but are regrouped.
//
// Cost: ⌈log₂ p⌉ rounds of n bytes; in an allreduce, one more if p is not a power of two.

// doublingAllreduce gives every rank the same bits, since both partners compute
// lower op higher. Past a power of two, the first ranks pair up, and the even
// one of each pair sits out.
func doublingAllreduce(ctx context.Context, t *team, dst, src []byte, op *reduce.Op) error {
	players := 1 << (bits.Len(uint(t.size)) - 1)
	pairs := t.size - players
	paired := t.rank < 2*pairs
	player := max(t.rank/2, t.rank-pairs)
	memberOf := func(player int) int { return min(2*player+1, player+pairs) }

	for segment := range cut(len(src), t.Segment(), op.Element).all {
		result, partial := segment.of(dst), segment.of(src)
		incoming := t.Scratch(incomingScratch, segment.len())
		combine := func(from, to int) error {
			if err := t.exchange(ctx, incoming, from, partial, to); err != nil {
				return err
			}
			if from < t.rank {
				op.Apply(result, incoming, partial)
			} else {
				op.Apply(result, partial, incoming)
			}
			partial = result
			return nil
		}

		var err error
		if paired && t.rank%2 == 0 {
			if err = t.send(ctx, partial, t.rank+1); err == nil {
				err = t.recv(ctx, result, t.rank+1)
			}
		} else {
			if paired {
				err = combine(t.rank-1, nobody)
			}
			for bit := 1; err == nil && bit < players; bit *= 2 {
				err = combine(memberOf(player^bit), memberOf(player^bit))
			}
			if err == nil && paired {
				err = t.send(ctx, result, t.rank-1)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func doublingScan(ctx context.Context, t *team, dst, src []byte, op *reduce.Op, exclusive bool) error {
	for segment := range cut(len(src), t.Segment(), op.Element).all {
		result := segment.of(dst)
		incoming, partial := t.Scratch(incomingScratch, segment.len()), t.Scratch(partialScratch, segment.len())
		copy(partial, segment.of(src))
		for distance := 1; distance < t.size; distance *= 2 {
			from, to := t.inLine(-distance), t.inLine(distance)
			if err := t.exchange(ctx, incoming, from, partial, to); err != nil {
				return err
			}
			if from == nobody {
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
