package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// Linear: the root exchanges one message with each rank, several at a time.
// Package choose counts it as pairwise.
//
// Cost: p-1 messages at the root; each byte moves once.

func linearGather(ctx context.Context, t *collective.Team, dst func(rank int) []byte, src []byte, root int) error {
	if t.Rank != root {
		return t.Send(ctx, src, root)
	}
	Place(dst(root), src)
	return eachPartner(ctx, t, func(rank int) error {
		t.StartRecv(rank, dst(rank))
		return nil
	})
}

func linearScatter(ctx context.Context, t *collective.Team, dst []byte, src func(rank int) []byte, root int) error {
	if t.Rank != root {
		return t.Recv(ctx, dst, root)
	}
	Place(dst, src(root))
	return eachPartner(ctx, t, func(rank int) error {
		t.StartSend(rank, src(rank))
		return nil
	})
}

// RecvLong is the root's side of a gather of only the parts longer than limit.
func RecvLong(ctx context.Context, t *collective.Team, dst func(member int) []byte, limit int) error {
	return eachLong(ctx, t, t.StartRecv, dst, limit)
}

// SendLong is the same for a scatter.
func SendLong(ctx context.Context, t *collective.Team, src func(member int) []byte, limit int) error {
	return eachLong(ctx, t, t.StartSend, src, limit)
}

func eachLong(ctx context.Context, t *collective.Team, begin func(peer int, part []byte), part func(member int) []byte, limit int) error {
	return eachPartner(ctx, t, func(member int) error {
		if p := part(member); len(p) > limit {
			begin(member, p)
		}
		return nil
	})
}
