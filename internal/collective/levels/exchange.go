package levels

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// Exchange: a relay with parcels only for the parts that there are. Each rank learns from
// them who sends to it, and long parts then go straight to their receivers.
//
// Cost: the relay's rounds, in which a short part or a label moves at most once each, and
// then one round for the long parts. Nothing is done for a pair of ranks with no part.

// A Part is data for a rank, or from one.
type Part struct {
	Rank int
	Data []byte
}

// Exchange sends each part to its rank, of which none has two. Room is asked for the
// place of each part that comes.
func Exchange(ctx context.Context, x *collective.Context, parts []Part, room func(from, length int) []byte) error {
	r, everyone := relayOf(x, x.Comm().Shape().Exchange()), x.Everyone()
	for _, part := range parts {
		if part.Rank == x.Rank() {
			copy(room(part.Rank, len(part.Data)), part.Data)
		} else {
			r.pack(part.Rank, part.Data)
		}
	}
	if err := r.route(ctx); err != nil {
		return err
	}
	for parcel := range r.held.All {
		if parcel.To != x.Rank() {
			continue
		}
		if dst := room(parcel.From, parcel.Length); parcel.Length > r.limit {
			everyone.StartRecv(parcel.From, dst)
		} else {
			copy(dst, parcel.Data)
		}
	}
	for _, part := range parts {
		if part.Rank != x.Rank() && len(part.Data) > r.limit {
			everyone.StartSend(part.Rank, part.Data)
		}
	}
	return x.Complete(ctx)
}
