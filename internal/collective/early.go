package collective

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// An Early is a non-blocking collective of one step on the board. It posts in the call
// that starts it, which is all that its peers need, and reads when it is waited for.
// Its posts and its result are those of the blocking call, in package flat.
type Early struct {
	// Op folds the posts into the result. Between PostEarly and Detach, a reduction binds it.
	Op reduce.Op

	context  *Context
	agenda   *engine.Agenda
	errand   engine.Errand
	dst, src []byte
	from     int  // the rank whose post is the result, or FromAll
	posted   bool // if not, there was no room yet
}

// FromAll stands for a root when every rank's post is read.
const FromAll = -1

// PostEarly begins a valid call that is OneStep, and posts src. It returns nil, having
// done nothing, unless it is the call's turn already. Otherwise the caller must Detach.
func (c *Comm) PostEarly(call *Call, dst, src []byte, from int) *Early {
	var words engine.Call
	call.pack(&words, c.shape.Forced)
	x := c.context
	if !c.group.BeginNow(&x.core, &words, c.agenda) {
		return nil
	}
	x.begin(call)
	e := &x.early
	e.posted = c.board.TryShare(src, from == FromAll)
	e.context, e.agenda, e.dst, e.src, e.from = x, c.agenda, dst, src, from
	e.errand.Name = call.Kind.Name
	return e
}

// Detach returns the collective's request.
func (e *Early) Detach(guard engine.Guard) engine.Handle {
	e.errand.Work, e.errand.Guard, e.errand.Early = e, guard, nil
	if e.posted {
		e.errand.Early = e
	}
	e.errand.Begun = true
	return e.agenda.Add(&e.errand)
}

// Ready reports whether the posts that it needs have come.
func (e *Early) Ready() bool {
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

// Run is the rest of the collective.
func (e *Early) Run(ctx context.Context) (err error) {
	x := e.context
	err = errPanicked
	defer func() {
		if err != engine.ErrInterrupted {
			e.dst, e.src, e.Op = nil, nil, reduce.Op{} // they would keep the caller's memory alive
			x.End(err)
		}
	}()
	if !e.posted {
		if _, err := x.comm.board.Share(ctx, e.src); err != nil {
			return err
		}
	}
	if err = e.read(ctx); err != nil && e.posted && err == ctx.Err() {
		return engine.ErrInterrupted
	}
	return err
}

func (e *Early) read(ctx context.Context) error {
	b := e.context.comm.board
	switch {
	case e.from == b.Rank:
		return nil
	case e.from != FromAll:
		data, err := b.Read(ctx, e.from, b.Step())
		copy(e.dst, data)
		return err
	case e.Op.Code == reduce.None:
		return b.Collect(ctx, nil, nil)
	}
	sources := e.context.Parts(Sources, b.Size)
	err := b.Collect(ctx, e.src, sources)
	switch {
	case err != nil:
	case len(sources) == 2:
		e.Op.Apply(e.dst, sources[0], sources[1])
	default:
		e.Op.Fold(e.dst, sources)
	}
	sources[b.Rank] = nil // it would keep the caller's buffer alive
	return err
}
