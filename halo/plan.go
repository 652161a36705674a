package halo

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
)

var newKind = collective.Declare(collective.Kind{Name: "halo.New"})

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// A Plan knows where each of this rank's ghosts is owned, and which of its own values
// other ranks need. It serves values of any type, and counts as one of the rank's communicators.
type Plan struct {
	comm          *comm.Comm
	pattern       *array.Pattern
	owned, ghosts int // IDs
}

// New is a collective that makes a plan. Each ID is owned by exactly one rank, and nobody
// need know which. IDs are any values, in any order. A ghost may be listed twice, or be
// this rank's own. Each list may have up to 2³¹−1 IDs, and neither is kept.
//
// An ID that is owned twice, or a ghost with no owner, is [comm.ErrInvalid] on all ranks,
// and c stays usable. The plan's traffic never meets c's.
//
// No rank holds all IDs: each looks after an even share of them, and takes time and
// memory in proportion to that and to its own lists.
func New[ID integer](ctx context.Context, c *comm.Comm, owned, ghosts []ID) (*Plan, error) {
	var p *Plan
	call := typed.Call{Kind: newKind, Type: datatype.Of[ID](), Count: collective.NoCount}
	err := call.Run(ctx, c, func(x *collective.Context) error {
		owners, err := locate(ctx, x, owned, ghosts)
		if err != nil {
			return err
		}
		held, wanted := byOwner(owners, x.Size())
		var shared array.List
		if shared.Cells, shared.Starts, err = trade(ctx, x, nil, wanted, held.Starts); err != nil {
			return err
		}
		own, err := derive.Split(ctx, x, 0, 0, "halo", "")
		if err == nil {
			p = &Plan{(*comm.Comm)(own), array.NewPattern(own.Group(), held, shared, len(owned)), len(owned), len(ghosts)}
		}
		return err
	})
	return p, err
}

// byOwner lists the ghosts' positions by their owners' ranks, and gives the position of each at its owner.
func byOwner(owners []entry, ranks int) (held array.List, wanted []uint32) {
	held = array.List{Cells: make([]uint32, len(owners)), Starts: make([]int, ranks+1)}
	for _, e := range owners {
		held.Starts[e.rank]++
	}
	next, wanted := startsOf(held.Starts), make([]uint32, len(owners))
	for position, e := range owners {
		held.Cells[next[e.rank]], wanted[next[e.rank]] = uint32(position), e.position
		next[e.rank]++
	}
	return held, wanted
}

// Close makes present and future calls on p fail with [comm.ErrClosed]. It involves
// no other rank. Closing a nil or closed plan does nothing.
func (p *Plan) Close() error {
	if p == nil || p.comm == nil {
		return nil
	}
	return p.comm.Close()
}
