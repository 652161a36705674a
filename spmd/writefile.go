package spmd

import (
	"context"
	"strconv"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
)

var writeFileKind = collective.Declare(collective.Kind{Name: "spmd.WriteFile"})

// WriteFile makes the ranks' parts, in rank order, the file at path. Each rank writes
// its own, so all must give the same path, in a folder that they share.
//
// The file is replaced whole or not at all, and keeps its permissions. A symbolic
// link is followed. A failure to write is the same error on all ranks, and c stays usable.
func WriteFile(ctx context.Context, c *comm.Comm, path string, part []byte) error {
	call := typed.Call{Kind: writeFileKind, Bytes: len(part)}
	return call.Run(ctx, c, func(x *collective.Context) error {
		var invalid error
		if path == "" {
			invalid = typed.Invalid("the path is empty")
		}
		if err := array.AgreeOn(ctx, x, strconv.Quote(path), invalid); err != nil {
			return err
		}
		return store.ReplaceWithParts(ctx, x, path, part)
	})
}
