package store

import (
	"context"
	"slices"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// ReplaceWithParts makes the ranks' parts, in rank order, the file at path, whole or not at all.
func ReplaceWithParts(ctx context.Context, x *collective.Context, path string, part []byte) error {
	lengths, err := allgather(ctx, x, len(part))
	if err != nil {
		return err
	}
	offset, size := 0, 0
	for rank, length := range lengths {
		if rank == x.Rank() {
			offset = size
		}
		size += length
	}
	return replace(ctx, x, path, func(partial string) (*Written, error) {
		return fill(ctx, x, partial, path, size, func(out *output) error {
			for chunk := range slices.Chunk(part, MaxChunk) { // so that the end of ctx is seen
				out.put(ctx, chunk, offset)
				offset += len(chunk)
			}
			return nil
		})
	})
}
