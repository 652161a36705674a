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
// Cost: ⌈log₂ p⌉ rounds of n bytes, each with one peer to send to. An allreduce or
// an allgather takes one more if p is not a power of two, and an allgather's
// messages double in length up to n. Those two then send fewer messages in all
// than dissemination would: 12 against 18 among 6 ranks.

// A draw makes a power of two of players. The first members pair up, and the
// even one of each pair sits out: it hands its data to the odd one, and gets the result back.
type draw struct {
	players, pairs int
	player         int // that this member is, or is paired with
	mate           int // the other of its pair, or Nobody
	sitsOut        bool
}

func drawOf(t *collective.Team) draw {
	d := draw{players: 1 << (bits.Len(uint(t.Size)) - 1), mate: collective.Nobody}
	d.pairs = t.Size - d.players
	d.player = max(t.Rank/2, t.Rank-d.pairs)
	if t.Rank < 2*d.pairs {
		d.mate, d.sitsOut = t.Rank^1, t.Rank%2 == 0
	}
	return d
}

// first is the lowest member that a player stands for.
func (d draw) first(player int) int { return min(2*player, player+d.pairs) }

// opponent is the member that this one meets in the round of that bit.
func (d draw) opponent(bit int) int { return d.first((d.player^bit)+1) - 1 }

// sitOut is the whole part of a member that sitsOut.
func (d draw) sitOut(ctx context.Context, t *collective.Team, result, own []byte) error {
	if err := t.Send(ctx, own, d.mate); err != nil {
		return err
	}
	return t.Recv(ctx, result, d.mate)
}

// doublingAllreduce gives every rank the same bits, since both partners compute lower op higher.
func doublingAllreduce(ctx context.Context, t *collective.Team, dst, src []byte, op *reduce.Op) error {
	d := drawOf(t)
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
		if d.sitsOut {
			err = d.sitOut(ctx, t, result, partial)
		} else {
			if d.mate != collective.Nobody {
				err = combine(d.mate, collective.Nobody)
			}
			for bit := 1; err == nil && bit < d.players; bit *= 2 {
				err = combine(d.opponent(bit), d.opponent(bit))
			}
			if err == nil && d.mate != collective.Nobody {
				err = t.Send(ctx, result, d.mate)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// doublingAllgather is an AllgatherInPlace.
func doublingAllgather(ctx context.Context, t *collective.Team, buf []byte, start func(member int) int) (err error) {
	d := drawOf(t)
	if d.sitsOut {
		return d.sitOut(ctx, t, buf, buf[start(t.Rank):start(t.Rank+1)])
	}
	if d.mate != collective.Nobody {
		err = t.Recv(ctx, buf[start(d.mate):start(t.Rank)], d.mate)
	}
	for bit := 1; err == nil && bit < d.players; bit *= 2 {
		known := func(player int) []byte {
			low := player &^ (bit - 1)
			return buf[start(d.first(low)):start(d.first(low+bit))]
		}
		err = t.Exchange(ctx, known(d.player^bit), d.opponent(bit), known(d.player), d.opponent(bit))
	}
	if err == nil && d.mate != collective.Nobody {
		err = t.Send(ctx, buf, d.mate)
	}
	return err
}

// AllgatherBundles gives every member the parcels of all.
func AllgatherBundles(ctx context.Context, t *collective.Team, held *collective.Bundle) (err error) {
	exchange := func(from, to int) error {
		known := held.Bytes()
		t.StartRecvBundle(from, held)
		return t.Send(ctx, known, to)
	}
	d := drawOf(t)
	if d.sitsOut {
		if err := t.Send(ctx, held.Bytes(), d.mate); err != nil {
			return err
		}
		held.Empty()
	}
	if d.mate != collective.Nobody {
		if err = exchange(d.mate, collective.Nobody); d.sitsOut {
			return err
		}
	}
	for bit := 1; err == nil && bit < d.players; bit *= 2 {
		err = exchange(d.opponent(bit), d.opponent(bit))
	}
	if err == nil && d.mate != collective.Nobody {
		err = t.Send(ctx, held.Bytes(), d.mate)
	}
	return err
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
