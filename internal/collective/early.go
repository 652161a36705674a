package collective

import (
	"context"
	"errors"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/guard"
	"github.com/shmcomm/shmcomm/internal/reduce"
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
)

// An Early is a non-blocking collective of one step on the board. It posts in the call
// that starts it, which is all that its peers need, and reads when it is waited for.
// Its posts and its result are those of the blocking call, in package flat.
type Early struct {
	// A reduction sets one of these, between PostEarly and Detach.
	Kernel *kernel.Kernel
	Op     *reduce.Op

	context  *Context
	queue    *queue
	pending  pending
	dst, src []byte
	from     int  // the rank whose post is the result, or FromAll
	posted   bool // if not, there was no room yet
}

// FromAll stands for a root when every rank's post is read.
const FromAll = -1

func (e *Early) init(x *Context) { e.context, e.pending.work, e.pending.begun = x, e, true }

// PostEarly begins a valid call that is OneStep, and posts src. It returns nil, having
// done nothing, unless it is the call's turn already. Otherwise the caller must Detach.
func (c *Comm) PostEarly(call *Call, dst, src []byte, from int) *Early {
	if !c.beginNow(c.queue, call) {
		return nil
	}
	e := &c.context.early
	e.posted = c.board.TryShare(src, from == FromAll)
	e.queue, e.dst, e.src, e.from, e.Kernel, e.Op = c.queue, dst, src, from, nil, nil
	e.pending.name = call.Kind.Name
	return e
}

// Detach returns the collective's request.
func (e *Early) Detach(guard *guard.Guard) engine.Handle {
	if e.pending.early = nil; e.posted {
		e.pending.early = e
	}
	if e.from == FromAll {
		e.context.comm.board.Anticipate()
	}
	return e.queue.add(&e.pending, guard)
}

// ready reports whether the posts that it needs have come.
func (e *Early) ready() bool {
	b := e.context.comm.board
	if e.from != FromAll {
		return b.HasPosted(e.from)
	}
	for member := range b.Size {
		if !b.HasPosted(member) {
			return false
		}
	}
	return true
}

// run is the rest of the collective. Its context is that of whoever waits, and it may be interrupted.
func (e *Early) run(ctx context.Context) (err error) {
	x, b := e.context, e.context.comm.board
	if !e.posted {
		if _, err := b.Share(ctx, e.src); err != nil {
			return e.end(err)
		}
	}
	var sources [][]byte
	switch {
	case e.from == FromAll:
		if e.Kernel != nil || e.Op != nil {
			sources = x.Parts(Sources, b.Size)
		}
		err = b.Collect(ctx, e.src, sources)
	case e.from != b.Rank:
		var data []byte
		data, err = b.Read(ctx, e.from, b.Step())
		copy(e.dst, data)
	}
	switch {
	case err != nil && e.posted && errors.Is(err, ctx.Err()) && !errors.Is(err, fault.ErrAborted):
		return errInterrupted
	case err != nil || sources == nil:
	case e.Op != nil:
		return e.foldAndEnd(sources)
	case len(sources) == 2:
		e.Kernel.Apply(e.dst, sources[0], sources[1])
	default:
		e.Kernel.Fold(e.dst, sources)
	}
	return e.end(err)
}

// foldAndEnd is for an operator of the program's, which may panic.
func (e *Early) foldAndEnd(sources [][]byte) (err error) {
	err = errPanicked
	defer func() { _ = e.end(err) }()
	e.Op.Fold(e.dst, sources)
	return nil
}

// end returns err.
func (e *Early) end(err error) error {
	x := e.context
	// These would keep the caller's buffers alive.
	e.dst, e.src = nil, nil
	if sources := x.parts[Sources]; x.Rank() < len(sources) {
		sources[x.Rank()] = nil
	}
	x.End(err)
	return err
}
