package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// Dissemination: in round k each rank hears from the one 2^k places on, and so
// from twice as many as before.
//
// Cost: ⌈log₂ p⌉ rounds; in an allgather each block reaches each rank once.

func disseminationBarrier(ctx context.Context, t *collective.Team) error {
	for distance := 1; distance < t.Size; distance *= 2 {
		if err := t.Exchange(ctx, nil, t.After(t.Rank, distance), nil, t.After(t.Rank, -distance)); err != nil {
			return err
		}
	}
	return nil
}

// DisseminationAllgather fills buf, in which member i's block runs from
// start(i) to start(i+1) and this member's is already in place.
func DisseminationAllgather(ctx context.Context, t *collective.Team, buf []byte, start func(member int) int) error {
	// A run of blocks that wraps round the end of buf is two messages.
	run := func(first, count, peer int, begin func(peer int, part []byte)) {
		begin(peer, buf[start(first):start(min(first+count, t.Size))])
		if wrapped := first + count - t.Size; wrapped > 0 {
			begin(peer, buf[:start(wrapped)])
		}
	}
	for distance := 1; distance < t.Size; distance *= 2 {
		count, from := min(distance, t.Size-distance), t.After(t.Rank, distance)
		run(t.Rank, count, t.After(t.Rank, -distance), t.StartSend)
		run(from, count, from, t.StartRecv)
		if err := t.Complete(ctx); err != nil {
			return err
		}
	}
	return nil
}
