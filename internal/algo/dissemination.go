package algo

import "context"

// Dissemination: in round k each rank hears from the one 2^k places on, and so
// from twice as many as before.
//
// Cost: ⌈log₂ p⌉ rounds; in an allgather each block reaches each rank once.

func disseminationBarrier(ctx context.Context, t *team) error {
	for distance := 1; distance < t.size; distance *= 2 {
		if err := t.exchange(ctx, nil, t.after(t.rank, distance), nil, t.after(t.rank, -distance)); err != nil {
			return err
		}
	}
	return nil
}

// disseminationAllgather fills buf, in which member i's block runs from
// start(i) to start(i+1) and this member's is already in place.
func disseminationAllgather(ctx context.Context, t *team, buf []byte, start func(member int) int) error {
	// A run of blocks that wraps round the end of buf is two messages.
	run := func(first, count, peer int, begin func(peer int, part []byte)) {
		begin(peer, buf[start(first):start(min(first+count, t.size))])
		if wrapped := first + count - t.size; wrapped > 0 {
			begin(peer, buf[:start(wrapped)])
		}
	}
	for distance := 1; distance < t.size; distance *= 2 {
		count, from := min(distance, t.size-distance), t.after(t.rank, distance)
		run(t.rank, count, t.after(t.rank, -distance), t.startSend)
		run(from, count, from, t.startRecv)
		if err := t.Complete(ctx); err != nil {
			return err
		}
	}
	return nil
}
