package algo

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A blob is an encoded value: bytes whose length only the sender knows. These
// are the collectives on blobs; each takes the shape of its namesake.

func (t *team) startRecvBlob(from int, blob *[]byte) {
	t.StartRecvNew(from, func(_, size int) []byte {
		*blob = make([]byte, size)
		return *blob
	})
}

func (t *team) recvBlob(ctx context.Context, from int) (blob []byte, err error) {
	t.startRecvBlob(from, &blob)
	err = t.Complete(ctx)
	return blob, err
}

// BcastBlob returns root's blob.
func BcastBlob(ctx context.Context, g *engine.Group, blob []byte, root int) ([]byte, error) {
	size := int64(len(blob))
	if err := Bcast(ctx, g, sys.BytesOf(&size), root); err != nil {
		return nil, err
	}
	if g.Rank() != root {
		blob = make([]byte, size)
	}
	return blob, Bcast(ctx, g, blob, root)
}

// AllgatherBlobs returns everyone's blob.
func AllgatherBlobs(ctx context.Context, g *engine.Group, blob []byte) ([][]byte, error) {
	size, sizes := int64(len(blob)), make([]int64, g.Size())
	if err := Allgather(ctx, g, sys.Bytes(sizes), sys.BytesOf(&size)); err != nil {
		return nil, err
	}
	blobs := make([][]byte, g.Size())
	for rank := range blobs {
		blobs[rank] = make([]byte, sizes[rank])
	}
	return blobs, Allgatherv(ctx, g, func(rank int) []byte { return blobs[rank] }, blob)
}

// GatherBlobs returns everyone's blob at the root, and nil elsewhere.
func GatherBlobs(ctx context.Context, g *engine.Group, blob []byte, root int) ([][]byte, error) {
	t := everyone(g)
	if t.rank != root {
		return nil, t.send(ctx, blob, root)
	}
	blobs := make([][]byte, t.size)
	blobs[root] = blob
	return blobs, t.eachPartner(ctx, func(rank int) error {
		t.startRecvBlob(rank, &blobs[rank])
		return nil
	})
}

// ScatterBlobs returns this rank's of the root's blobs.
func ScatterBlobs(ctx context.Context, g *engine.Group, blobs [][]byte, root int) ([]byte, error) {
	if g.Rank() != root {
		return everyone(g).recvBlob(ctx, root)
	}
	return blobs[root], Scatterv(ctx, g, blobs[root], func(rank int) []byte { return blobs[rank] }, root)
}

// AlltoallBlobs sends blobs[i] to rank i, and returns what each rank sent.
func AlltoallBlobs(ctx context.Context, g *engine.Group, blobs [][]byte) ([][]byte, error) {
	t, received := everyone(g), make([][]byte, g.Size())
	received[t.rank] = blobs[t.rank]
	return received, t.eachPartner(ctx, func(partner int) error {
		t.startSend(partner, blobs[partner])
		t.startRecvBlob(partner, &received[partner])
		return nil
	})
}

// A Combine is an operator on blobs.
type Combine func(a, b []byte) ([]byte, error)

// ReduceBlobs combines everyone's blob, in rank order, over a binomial tree.
// Only the root's result means anything.
func ReduceBlobs(ctx context.Context, g *engine.Group, blob []byte, combine Combine, root int) ([]byte, error) {
	t := everyone(g)
	parent, reach := t.tree(0)
	for distance := 1; distance < reach; distance *= 2 {
		incoming, err := t.recvBlob(ctx, t.rank+distance)
		if err == nil {
			blob, err = combine(blob, incoming)
		}
		if err != nil {
			return nil, err
		}
	}
	if t.rank == 0 && root != 0 {
		parent = root
	}
	if err := t.send(ctx, blob, parent); err != nil || t.rank != root || root == 0 {
		return blob, err
	}
	return t.recvBlob(ctx, 0)
}

// ScanBlobs combines, by recursive doubling, the blobs of the ranks up to this
// one or, if exclusive, before it. Rank 0's exclusive result means nothing.
func ScanBlobs(ctx context.Context, g *engine.Group, blob []byte, combine Combine, exclusive bool) ([]byte, error) {
	t := everyone(g)
	var err error
	shift := func(distance int) (incoming []byte, err error) {
		if from := t.inLine(-distance); from != nobody {
			t.startRecvBlob(from, &incoming)
		}
		err = t.send(ctx, blob, t.inLine(distance))
		return incoming, err
	}
	for distance := 1; err == nil && distance < t.size; distance *= 2 {
		var incoming []byte
		if incoming, err = shift(distance); err == nil && t.rank >= distance {
			blob, err = combine(incoming, blob)
		}
	}
	if err == nil && exclusive {
		return shift(1)
	}
	return blob, err
}
