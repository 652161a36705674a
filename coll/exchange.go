package coll

import (
	"context"
	"slices"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Exchange sends out[i] to rank i, and returns what was sent to this rank, by sender.
// No rank need know who will send to it, or how much. An empty slice is delivered like
// any other, and what arrives is a copy. Elements may be of any type that [comm.SendValue] takes.
//
// It takes about log₂ of Size rounds, or one among a few ranks of one host, and beyond that
// its cost depends only on what is sent. So where each rank has a few peers among many it is cheaper than [Alltoallv].
func Exchange[T any](ctx context.Context, c *comm.Comm, out map[int][]T) (map[int][]T, error) {
	in := map[int][]T{}
	call := typed.Call{Kind: exchangeKind, Type: datatype.Of[T](), Count: collective.NoCount}
	err := call.Run(ctx, c, func(x *collective.Context) error {
		parts := make([]levels.Part, 0, 8) // on the stack
		for rank, part := range out {
			if uint(rank) >= uint(x.Size()) {
				return x.Comm().Group().BadRank("destination", rank)
			}
			parts = append(parts, levels.Part{Rank: rank, Data: sys.Bytes(part)})
		}
		slices.SortFunc(parts, func(a, b levels.Part) int { return a.Rank - b.Rank })
		if !travelsAsBytes(call.Type) {
			return exchangePacked(ctx, x, in, parts, func(rank int) []T { return out[rank] })
		}
		e, err := beginPlain(ctx, x, parts)
		if err != nil {
			return err
		}
		return e.Finish(ctx, func(from, length int) []byte {
			in[from] = make([]T, length/call.Type.Size)
			return sys.Bytes(in[from])
		})
	})
	if err != nil {
		return nil, err
	}
	return in, nil
}

// travelsAsBytes reports whether a part's bytes give its elements, and their number.
func travelsAsBytes(element *datatype.Info) bool { return element.Plain && element.Size > 0 }

// beginPlain begins an exchange of parts that hold the elements' own bytes.
func beginPlain(ctx context.Context, x *collective.Context, parts []levels.Part) (levels.Exchange, error) {
	for i := range parts {
		x.Bytes += len(parts[i].Data)
	}
	return levels.BeginExchange(ctx, x, parts)
}

// exchangePacked sends out(rank) to the rank of each part, encoded, and adds what arrives to in.
func exchangePacked[T any](ctx context.Context, x *collective.Context, in map[int][]T, parts []levels.Part, out func(rank int) []T) (err error) {
	slice := valueCall[[]T]{x, datatype.Of[[]T]()}
	for i := range parts {
		if parts[i].Data, err = slice.pack(out(parts[i].Rank)); err != nil {
			return err
		}
	}
	e, err := levels.BeginExchange(ctx, x, parts)
	if err != nil {
		return err
	}
	var blobs []levels.Part
	err = e.Finish(ctx, func(from, length int) []byte {
		blobs = append(blobs, levels.Part{Rank: from, Data: make([]byte, length)})
		return blobs[len(blobs)-1].Data
	})
	for i := 0; err == nil && i < len(blobs); i++ {
		in[blobs[i].Rank], err = slice.unpack(blobs[i].Data, nil)
	}
	return err
}
