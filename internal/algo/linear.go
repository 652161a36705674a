package algo

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
)

// Linear: the root exchanges one message with each rank, several at a time.
// On one host, the large ones are copied by their many senders or receivers at once.
//
// Cost: p-1 messages at the root; each byte moves once.

// Gatherv puts rank i's src in root's dst(i).
func Gatherv(ctx context.Context, g *engine.Group, dst func(rank int) []byte, src []byte, root int) error {
	t := everyone(g)
	if t.rank != root {
		return t.send(ctx, src, root)
	}
	place(dst(root), src)
	return t.eachPartner(ctx, func(rank int) error {
		t.startRecv(rank, dst(rank))
		return nil
	})
}

// Scatterv puts root's src(i) in rank i's dst.
func Scatterv(ctx context.Context, g *engine.Group, dst []byte, src func(rank int) []byte, root int) error {
	t := everyone(g)
	if t.rank != root {
		return t.recv(ctx, dst, root)
	}
	place(dst, src(root))
	return t.eachPartner(ctx, func(rank int) error {
		t.startSend(rank, src(rank))
		return nil
	})
}
