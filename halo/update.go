package halo

import (
	"context"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var (
	updateKind  = collective.Declare(collective.Kind{Name: "halo.Update"})
	iupdateKind = collective.Declare(collective.Kind{Name: "halo.Iupdate"})
	reduceKind  = collective.Declare(collective.Kind{Name: "halo.Reduce", Reduces: true})
	ireduceKind = collective.Declare(collective.Kind{Name: "halo.Ireduce", Reduces: true})
)

// Update gives each ghost its owner's values. The slices are in the order of the lists
// that [New] was given, with k values side by side for each ID. They may be two parts of one
// slice, but must not overlap. T must be pointer-free.
//
// Lengths that give no single k are [comm.ErrInvalid]. A rank with no IDs matches any k,
// and values from a rank of another k are [comm.ErrMismatch].
//
// Repeating it allocates nothing. It is quickest if each owner's ghosts are listed together.
func Update[T any](ctx context.Context, p *Plan, ghosts, owned []T) error {
	var c call
	return p.run(ctx, describe(&c, updateKind, owned, ghosts))
}

// Reduce is [Update] in reverse. Each owned value becomes the combination of itself and
// then its ghosts, by rank and within a rank by position. That order is strict, so a sum of
// floats is the same on every run, however ranks lie on hosts. The ghosts stay as they were.
func Reduce[T any](ctx context.Context, p *Plan, owned, ghosts []T, op coll.Op[T]) error {
	var c call
	typed.Bind[T](&c.trade.Op, op)
	return p.run(ctx, describe(&c, reduceKind, owned, ghosts))
}

// Iupdate starts an [Update], whose messages move while the program computes. Until its result
// has been reported, the program must not touch ghosts. It may read owned, and do anything
// to the owned values that are nobody's ghosts.
//
// Several may be pending on one plan, started in one order on all ranks.
// Cancel does not withdraw it. Any error comes as the request's result.
func Iupdate[T any](p *Plan, ghosts, owned []T) comm.Request {
	var c call
	return p.start(describe(&c, iupdateKind, owned, ghosts))
}

// Ireduce is to [Reduce] as [Iupdate] is to Update. Meanwhile the program may read ghosts, and
// do anything to the owned values that are nobody's ghosts. Op runs in the call that reports the result.
func Ireduce[T any](p *Plan, owned, ghosts []T, op coll.Op[T]) comm.Request {
	var c call
	typed.Bind[T](&c.trade.Op, op)
	return p.start(describe(&c, ireduceKind, owned, ghosts))
}

// A call is the arguments without their type. Generic code is compiled in the user's
// package, where little of this module can be inlined, so it only fills in one of these.
type call struct {
	typed.Call
	trade         array.Trade
	owned, ghosts int // elements
}

// describe leaves k out of the signature, since a rank with no IDs cannot know it. Each message carries it instead.
func describe[T any](c *call, kind *collective.Kind, owned, ghosts []T) *call {
	c.Kind, c.Type, c.Count, c.Op = kind, datatype.Of[T](), collective.NoCount, c.trade.Op.Code
	c.trade.Owned, c.trade.Ghosts, c.owned, c.ghosts = sys.Bytes(owned), sys.Bytes(ghosts), len(owned), len(ghosts)
	return c
}

var errUnmade = typed.Invalid("the plan is nil, or not from halo.New")

func (p *Plan) run(ctx context.Context, c *call) error {
	if p == nil || p.comm == nil {
		return typed.Wrap(nil, c.Kind, errUnmade)
	}
	return c.Run(ctx, p.comm, func(x *collective.Context) error {
		if err := p.measure(c); err != nil {
			return err
		}
		return p.pattern.Run(ctx, x, &c.trade)
	})
}

func (p *Plan) start(c *call) comm.Request {
	if p == nil || p.comm == nil {
		return comm.Request(typed.Failed(typed.Wrap(nil, c.Kind, errUnmade), nil))
	}
	var handle engine.Handle
	err := c.Run(context.Background(), p.comm, func(x *collective.Context) (err error) {
		if err = p.measure(c); err == nil {
			handle, err = p.pattern.Start(x, c.Kind.Name, &c.trade)
		}
		return err
	})
	if err != nil {
		handle = typed.Failed(err, (*collective.Comm)(p.comm).Messages())
	}
	return comm.Request(handle)
}

// measure checks the slices, and finds how many values each ID has.
func (p *Plan) measure(c *call) error {
	if !c.Type.Plain {
		return typed.Invalid("%s holds pointers, so it cannot travel as bytes", c.Type.Type)
	}
	k := (c.owned + c.ghosts) / max(p.owned+p.ghosts, 1)
	if c.owned != k*p.owned || c.ghosts != k*p.ghosts {
		return typed.Invalid("len(owned) is %d and len(ghosts) is %d, which is not one number of values for each of %d owned IDs and %d ghosts",
			c.owned, c.ghosts, p.owned, p.ghosts)
	}
	if sys.Overlap(c.trade.Owned, c.trade.Ghosts) {
		return typed.Invalid("owned and ghosts overlap")
	}
	c.trade.Values, c.trade.Size = k, k*c.Type.Size
	return nil
}
