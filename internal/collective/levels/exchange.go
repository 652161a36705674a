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

// An Exchange is under way: every rank has begun it, and this one knows what is coming.
type Exchange struct {
	relay
	parts []Part
}

// BeginExchange starts to send each part to its rank, of which none has two.
func BeginExchange(ctx context.Context, x *collective.Context, parts []Part) (Exchange, error) {
	e := Exchange{relayOf(x, x.Comm().Shape().Exchange()), parts}
	for _, part := range parts {
		if part.Rank != x.Rank() {
			e.pack(part.Rank, part.Data)
		}
	}
	err := e.route(ctx)
	return e, err
}

// Arrivals yields the sender and the length of each part that comes, in no set order.
func (e *Exchange) Arrivals(yield func(from, length int) bool) {
	for _, part := range e.parts {
		if part.Rank == e.x.Rank() && !yield(part.Rank, len(part.Data)) {
			return
		}
	}
	for parcel := range e.held.All {
		if parcel.To == e.x.Rank() && !yield(parcel.From, parcel.Length) {
			return
		}
	}
}

// Finish delivers the parts that come. Room is asked for the place of each.
func (e *Exchange) Finish(ctx context.Context, room func(from, length int) []byte) error {
	rank, everyone := e.x.Rank(), e.x.Everyone()
	for parcel := range e.held.All {
		if parcel.To != rank {
			continue
		}
		if dst := room(parcel.From, parcel.Length); parcel.Length > e.limit {
			everyone.StartRecv(parcel.From, dst)
		} else {
			copy(dst, parcel.Data)
		}
	}
	for _, part := range e.parts {
		if part.Rank == rank {
			copy(room(rank, len(part.Data)), part.Data)
		} else if len(part.Data) > e.limit {
			everyone.StartSend(part.Rank, part.Data)
		}
	}
	return e.x.Complete(ctx)
}
