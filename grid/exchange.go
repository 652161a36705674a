package grid

import (
	"context"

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
	signed *datatype.Info // the element and the reach, for the signature
	plan   *array.Plan    // nil until first used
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

// messages is nil for a field that is not from NewField.
func (f contents) messages() *engine.Group {
	if f.field == nil {
		return nil
	}
	return f.part.Group.Messages()
}

// exchange runs move as a collective, whose count is the depth of the ghosts.
func (f contents) exchange(ctx context.Context, kind *collective.Kind, reach Reach, move func(contents, *array.Plan) error) error {
	if f.field == nil {
		return unmade(kind)
	}
	call, valid := typed.Call{Kind: kind, Type: f.part.Element, Count: f.part.Ghost}, uint(reach) < reaches
	if valid {
		call.Type = f.exchanges[reach].signed
	}
	return call.Run(ctx, f.grid.comm, func(x *collective.Context) error {
		if !valid {
			return typed.Invalid("the reach is %d, which is neither Faces nor Corners", reach)
		}
		if err := f.part.Check(f.elements); err != nil {
			return err
		}
		e := &f.exchanges[reach]
		if e.plan == nil {
			e.plan = f.part.GhostPlan(reach == Corners)
		}
		x.Bytes = e.plan.Sent
		return move(f, e.plan)
	})
}
