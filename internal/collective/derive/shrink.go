package derive

import (
	"context"
	"errors"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var shrinkKind = collective.DeclareBrief(collective.Kind{Name: "comm.Shrink"})

// Shrink makes a communicator of c's survivors. No collective can run on c, so package member
// agrees on who they are, and the new communicator's first two collectives give it its board.
func Shrink(ctx context.Context, c *collective.Comm) (*collective.Comm, error) {
	if c == nil {
		return nil, fault.ErrNilComm
	}
	old := c.Group()
	if start := old.Engine.Clock(); start != 0 {
		defer old.Record(start, shrinkKind.String(), engine.NoRank, engine.AnyTag, 0, engine.Status{})
	}
	group, err := old.Shrink(ctx, childName(old, "shrink"))
	if err != nil {
		return nil, err
	}
	shrunk := c.Successor(group)
	// The barrier keeps any rank from returning the communicator unless all have their boards.
	for _, step := range [...]func(context.Context, *collective.Context) error{shareBoard, levels.Barrier} {
		if err := runStep(ctx, shrunk, step); err != nil {
			return nil, err
		}
	}
	return shrunk, nil
}

// runStep returns nil also after a failure that leaves c broken, and yet the result of Shrink.
func runStep(ctx context.Context, c *collective.Comm, step func(context.Context, *collective.Context) error) error {
	x, err := c.Begin(ctx, &collective.Call{Kind: shrinkKind})
	if err == nil {
		err = step(ctx, x)
		defer x.EndUnrecorded(err) // after FailShrink, whose break must be the first
	}
	if err != nil {
		return c.Group().FailShrink(err)
	}
	return nil
}

// shareBoard gives x's communicator its board. The host's team has none yet, and so uses messages.
func shareBoard(ctx context.Context, x *collective.Context) error {
	c, host := x.Comm(), x.Level(0, 0)
	offset, err := c.CreateBoard()
	if err == nil {
		err = flat.Bcast(ctx, &host, sys.BytesOf(&offset), 0)
	}
	if err != nil {
		return err
	}
	if err = c.OpenBoard(offset); errors.Is(err, fault.ErrAborted) { // its owner has closed the communicator
		return fault.New(fault.ErrPeerGone, "%v", err)
	}
	return err
}
