package levels

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A blob is bytes whose length only the sender knows. A parcel says its length,
// so blobs are relayed wherever the parts of an uneven call would be.

type blobs [][]byte

func (b blobs) part(rank int) []byte     { return b[rank] }
func (b blobs) prepare(rank, length int) { b[rank] = make([]byte, length) }
func (b blobs) inbox() inbox             { return inbox{b.part, b.prepare} }

// BcastBlob returns root's blob.
func BcastBlob(ctx context.Context, x *collective.Context, blob []byte, root int) ([]byte, error) {
	size := int64(len(blob))
	if err := Bcast(ctx, x, sys.BytesOf(&size), root); err != nil {
		return nil, err
	}
	if x.Rank() != root {
		blob = make([]byte, size)
	}
	return blob, Bcast(ctx, x, blob, root)
}

// GatherBlobs returns everyone's blob at the root, and nil elsewhere.
func GatherBlobs(ctx context.Context, x *collective.Context, blob []byte, root int) ([][]byte, error) {
	a := x.Comm().Shape().Uneven()
	if !relays(a) {
		return flat.GatherBlobs(ctx, x.Everyone(), blob, root)
	}
	var all blobs
	if x.Rank() == root {
		all = make(blobs, x.Size())
	}
	return all, relayOf(x, a).gather(ctx, all.inbox(), blob, root)
}

// ScatterBlobs returns this rank's of the root's blobs.
func ScatterBlobs(ctx context.Context, x *collective.Context, all [][]byte, root int) ([]byte, error) {
	a := x.Comm().Shape().Uneven()
	if !relays(a) {
		return flat.ScatterBlobs(ctx, x.Everyone(), all, root)
	}
	var own []byte
	dst := inbox{func(int) []byte { return own }, func(_, length int) { own = make([]byte, length) }}
	err := relayOf(x, a).scatter(ctx, dst, blobs(all).part, root)
	return own, err
}

// AllgatherBlobs returns everyone's blob.
func AllgatherBlobs(ctx context.Context, x *collective.Context, blob []byte) ([][]byte, error) {
	a, all := x.Comm().Shape().Allgatherv(), make(blobs, x.Size())
	if relays(a) {
		return all, relayOf(x, a).allgather(ctx, all.inbox(), blob)
	}
	size, sizes := int64(len(blob)), make([]int64, x.Size())
	if err := Allgather(ctx, x, sys.Bytes(sizes), sys.BytesOf(&size)); err != nil {
		return nil, err
	}
	for rank, size := range sizes {
		all.prepare(rank, int(size))
	}
	return all, flat.AllgathervBy(ctx, x.Everyone(), a, all.part, blob)
}

// AlltoallBlobs sends sent[i] to rank i, and returns what each rank sent.
func AlltoallBlobs(ctx context.Context, x *collective.Context, sent [][]byte) ([][]byte, error) {
	a := x.Comm().Shape().Alltoallv()
	if !relays(a) {
		return flat.AlltoallBlobs(ctx, x.Everyone(), sent)
	}
	received := make(blobs, x.Size())
	return received, relayOf(x, a).alltoall(ctx, received.inbox(), blobs(sent).part)
}
