package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// Linear: the root exchanges one message with each rank, several at a time.
// On one host, the large ones are copied by their many senders or receivers at once.
//
// Cost: p-1 messages at the root; each byte moves once.

// Gatherv puts rank i's src in root's dst(i).
func Gatherv(ctx context.Context, t *collective.Team, dst func(rank int) []byte, src []byte, root int) error {
	if t.Rank != root {
		return t.Send(ctx, src, root)
	}
	place(dst(root), src)
	return eachPartner(ctx, t, func(rank int) error {
		t.StartRecv(rank, dst(rank))
		return nil
	})
}

// Scatterv puts root's src(i) in rank i's dst.
func Scatterv(ctx context.Context, t *collective.Team, dst []byte, src func(rank int) []byte, root int) error {
	if t.Rank != root {
		return t.Recv(ctx, dst, root)
	}
	place(dst, src(root))
	return eachPartner(ctx, t, func(rank int) error {
		t.StartSend(rank, src(rank))
		return nil
	})
}
