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
	place(dst(root), src)
	return eachPartner(ctx, t, func(rank int) error {
		t.StartRecv(rank, dst(rank))
		return nil
	})
}

func linearScatter(ctx context.Context, t *collective.Team, dst []byte, src func(rank int) []byte, root int) error {
	if t.Rank != root {
		return t.Recv(ctx, dst, root)
	}
	place(dst, src(root))
	return eachPartner(ctx, t, func(rank int) error {
		t.StartSend(rank, src(rank))
		return nil
	})
}
