package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// Dissemination: in round k each rank hears from the one 2^k places on, and so
// from twice as many as before.
//
// Cost: ⌈log₂ p⌉ rounds, each with one peer to send to. In an allgather each block
// reaches each rank once, and a run of blocks that wraps round is two messages.

func disseminationBarrier(ctx context.Context, t *collective.Team) error {
	for distance := 1; distance < t.Size; distance *= 2 {
		if err := t.Exchange(ctx, nil, t.After(t.Rank, distance), nil, t.After(t.Rank, -distance)); err != nil {
			return err
		}
	}
	return nil
}

// disseminationAllgather is an AllgatherInPlace.
func disseminationAllgather(ctx context.Context, t *collective.Team, buf []byte, start func(member int) int) error {
	c := circle{size: len(buf), offset: start}
	for distance := 1; distance < t.Size; distance *= 2 {
		count, from := min(distance, t.Size-distance), t.After(t.Rank, distance)
		c.start(t.StartRecv, from, buf, c.run(t, from, count))
		c.start(t.StartSend, t.After(t.Rank, -distance), buf, c.run(t, t.Rank, count))
		if err := t.Complete(ctx); err != nil {
			return err
		}
	}
	return nil
}

// DisseminateParts is an allgather in place, with a message for each part that
// is not empty. The members must be known to agree on the lengths.
func DisseminateParts(ctx context.Context, t *collective.Team, part func(member int) []byte) error {
	run := func(begin func(peer int, part []byte), peer, first, count int) {
		for i := range count {
			if p := part(t.After(first, i)); len(p) > 0 {
				begin(peer, p)
			}
		}
	}
	for distance := 1; distance < t.Size; distance *= 2 {
		count, from := min(distance, t.Size-distance), t.After(t.Rank, distance)
		run(t.StartRecv, from, from, count)
		run(t.StartSend, t.After(t.Rank, -distance), t.Rank, count)
		if err := t.Complete(ctx); err != nil {
			return err
		}
	}
	return nil
}
