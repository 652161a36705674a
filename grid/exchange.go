package grid

import (
	"context"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
)

var (
	exchangeKind  = collective.Declare(collective.Kind{Name: "grid.Exchange"})
	iexchangeKind = collective.Declare(collective.Kind{Name: "grid.Iexchange"})
	reduceKind    = collective.Declare(collective.Kind{Name: "grid.Reduce", Reduces: true})
)

// Reach says which ghost cells an exchange fills. It leaves the others alone.
type Reach int

const (
	// Faces is the ghosts beside a face of the block, as a 5-point or 7-point stencil needs.
	Faces Reach = iota
	// Corners is all of them: those at edges and corners too.
	Corners

	reaches = iota
)

var reachNames = [reaches]string{Faces: "Faces", Corners: "Corners"}

// An exchange is a field's of one reach.
type exchange struct {
	signed *datatype.Info // the element, the reach and any depths that differ, for the signature
	// Each is nil until first used.
	plan    *array.Plan
	pattern *array.Pattern // for reductions
}

// Exchange gives each ghost cell within reach its owner's value, whoever that is: also
// where blocks are narrower than the ghosts, and where a periodic axis has one or two
// ranks. Ghosts past an edge that is not periodic are left alone.
//
// A rank waits only for those that own its ghosts. After the first, an exchange allocates nothing.
func (f *Field[T]) Exchange(ctx context.Context, reach Reach) error {
	return f.contents().exchange(ctx, exchangeKind, reach, func(f contents, plan *array.Plan) error {
		return f.exchanger.Run(ctx, f.part.Group, plan, f.data, f.data)
	})
}

// Iexchange starts a [Field.Exchange], whose messages move while the program computes.
// Until its result has been reported, the program must not touch the ghosts within
// reach, nor write the cells that are some block's ghosts. It may read the whole block.
//
// Several fields may each have one pending, started in one order on all ranks.
// Cancel does not withdraw it. Any error comes as the request's result.
func (f *Field[T]) Iexchange(reach Reach) comm.Request {
	var handle engine.Handle
	err := f.contents().exchange(context.Background(), iexchangeKind, reach, func(f contents, plan *array.Plan) (err error) {
		handle, err = f.exchanger.Start(f.part.Group, iexchangeKind.Name, plan, f.data, f.data, nil)
		return err
	})
	if err != nil {
		handle = typed.Failed(err, f.contents().messages())
	}
	return comm.Request(handle)
}

// Reduce is [Field.Exchange] in reverse, for adding up what ranks have put in their ghosts. Each cell
// becomes the combination of itself and then its ghosts within reach, by rank and within a rank by
// their place in Data. Ghosts stay as they were, and those past an edge that is not periodic are ignored.
//
// The field must have no [Field.Iexchange] pending, and Data may have up to 2³¹−1 cells.
// After the first, a reduction allocates nothing.
func (f *Field[T]) Reduce(ctx context.Context, reach Reach, op coll.Op[T]) error {
	var trade array.Trade
	typed.Bind[T](&trade.Op, op)
	return f.contents().reduce(ctx, reach, &trade)
}

func (f contents) reduce(ctx context.Context, reach Reach, trade *array.Trade) error {
	call := typed.Call{Kind: reduceKind, Op: trade.Op.Code}
	return f.onGhosts(ctx, &call, reach, func(x *collective.Context, e *exchange) (err error) {
		if err := f.exchanger.CheckIdle(f.part.Group); err != nil {
			return err
		}
		if e.pattern == nil {
			if e.pattern, err = f.part.GhostPattern(reach == Corners, f.elements); err != nil {
				return err
			}
		}
		trade.Owned, trade.Ghosts, trade.Size = f.data, f.data, f.part.Element.Size
		return e.pattern.Run(ctx, x, trade)
	})
}

// messages is nil for a field that is not from NewField.
func (f contents) messages() *engine.Group {
	if f.field == nil {
		return nil
	}
	return f.part.Group.Messages()
}

// exchange runs move as a collective.
func (f contents) exchange(ctx context.Context, kind *collective.Kind, reach Reach, move func(contents, *array.Plan) error) error {
	return f.onGhosts(ctx, &typed.Call{Kind: kind}, reach, func(x *collective.Context, e *exchange) error {
		if e.plan == nil {
			e.plan = f.part.GhostPlan(reach == Corners)
		}
		x.Bytes = e.plan.Sent
		return move(f, e.plan)
	})
}

// onGhosts runs body as a collective, whose count is the depth of the ghosts.
func (f contents) onGhosts(ctx context.Context, call *typed.Call, reach Reach, body func(*collective.Context, *exchange) error) error {
	if f.field == nil {
		return unmade(call.Kind)
	}
	valid := uint(reach) < reaches
	if call.Type, call.Count = f.part.Element, f.depth; valid {
		call.Type = f.exchanges[reach].signed
	}
	return call.Run(ctx, f.grid.comm, func(x *collective.Context) error {
		if !valid {
			return typed.Invalid("the reach is %d, which is neither Faces nor Corners", reach)
		}
		if err := f.part.Check(f.elements); err != nil {
			return err
		}
		return body(x, &f.exchanges[reach])
	})
}
