package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// Bruck's all-to-all: in round k a rank passes on, to the one 2^k places on, every
// parcel whose remaining way has that bit set.
//
// Cost: ⌈log₂ p⌉ rounds, in each of which a rank sends one message, of at most p/2 parts.

// AlltoallBundles takes each parcel in held to the member that stands for its receiver.
func AlltoallBundles(ctx context.Context, t *collective.Team, held *collective.Bundle) error {
	for distance := 1; distance < t.Size; distance *= 2 {
		before, outgoing := *held, t.Outgoing()
		held.Empty()
		for parcel := range before.All {
			if t.After(t.MemberOf(parcel.To), -t.Rank)&distance != 0 {
				outgoing.Add(parcel)
			} else {
				held.Add(parcel)
			}
		}
		t.StartRecvBundle(t.After(t.Rank, -distance), held)
		if err := t.Send(ctx, outgoing.Bytes(), t.After(t.Rank, distance)); err != nil {
			return err
		}
	}
	return nil
}
