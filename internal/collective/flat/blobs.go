package flat

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// A blob is an encoded value: bytes whose length only the sender knows. These
// are the collectives on blobs; each takes the shape of its namesake.

func startRecvBlob(t *collective.Team, from int, blob *[]byte) {
	t.StartRecvNew(from, func(size int) []byte {
		*blob = make([]byte, size)
		return *blob
	})
}

func recvBlob(ctx context.Context, t *collective.Team, from int) (blob []byte, err error) {
	startRecvBlob(t, from, &blob)
	err = t.Complete(ctx)
	return blob, err
}

// GatherBlobs returns everyone's blob at the root, and nil elsewhere.
func GatherBlobs(ctx context.Context, t *collective.Team, blob []byte, root int) ([][]byte, error) {
	if t.Rank != root {
		return nil, t.Send(ctx, blob, root)
	}
	blobs := make([][]byte, t.Size)
	blobs[root] = blob
	return blobs, eachPartner(ctx, t, func(rank int) error {
		startRecvBlob(t, rank, &blobs[rank])
		return nil
	})
}

// ScatterBlobs returns this rank's of the root's blobs.
func ScatterBlobs(ctx context.Context, t *collective.Team, blobs [][]byte, root int) ([]byte, error) {
	if t.Rank != root {
		return recvBlob(ctx, t, root)
	}
	return blobs[root], linearScatter(ctx, t, blobs[root], func(rank int) []byte { return blobs[rank] }, root)
}

// AlltoallBlobs sends blobs[i] to rank i, and returns what each rank sent.
func AlltoallBlobs(ctx context.Context, t *collective.Team, blobs [][]byte) ([][]byte, error) {
	received := make([][]byte, t.Size)
	received[t.Rank] = blobs[t.Rank]
	return received, eachPartner(ctx, t, func(partner int) error {
		t.StartSend(partner, blobs[partner])
		startRecvBlob(t, partner, &received[partner])
		return nil
	})
}

// A Combine is an operator on blobs.
type Combine func(a, b []byte) ([]byte, error)

// ReduceBlobs combines everyone's blob, in rank order, over a binomial tree.
// Only the root's result means anything.
func ReduceBlobs(ctx context.Context, t *collective.Team, blob []byte, combine Combine, root int) ([]byte, error) {
	parent, reach := tree(t, 0)
	for distance := 1; distance < reach; distance *= 2 {
		incoming, err := recvBlob(ctx, t, t.Rank+distance)
		if err == nil {
			blob, err = combine(blob, incoming)
		}
		if err != nil {
			return nil, err
		}
	}
	if t.Rank == 0 && root != 0 {
		parent = root
	}
	if err := t.Send(ctx, blob, parent); err != nil || t.Rank != root || root == 0 {
		return blob, err
	}
	return recvBlob(ctx, t, 0)
}

// ScanBlobs combines, by recursive doubling, the blobs of the ranks up to this
// one or, if exclusive, before it. Rank 0's exclusive result means nothing.
func ScanBlobs(ctx context.Context, t *collective.Team, blob []byte, combine Combine, exclusive bool) ([]byte, error) {
	var err error
	shift := func(distance int) (incoming []byte, err error) {
		if from := t.InLine(-distance); from != collective.Nobody {
			startRecvBlob(t, from, &incoming)
		}
		err = t.Send(ctx, blob, t.InLine(distance))
		return incoming, err
	}
	for distance := 1; err == nil && distance < t.Size; distance *= 2 {
		var incoming []byte
		incoming, err = shift(distance)
		if err == nil && t.Rank >= distance {
			blob, err = combine(incoming, blob)
		}
	}
	if err == nil && exclusive {
		return shift(1)
	}
	return blob, err
}
