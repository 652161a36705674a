package collective

import (
	"cmp"
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// A later is a non-blocking collective that runs a blocking algorithm when its turn comes.
type later struct {
	errand engine.Errand
	comm   *Comm
	call   Call
	body   func(context.Context, *Context) error
}

// Later is Run for a call that returns at once. Its body runs on any goroutine.
func (c *Comm) Later(call *Call, guard engine.Guard, body func(context.Context, *Context) error) engine.Handle {
	return c.later(call, guard, nil, body)
}

// Refuse is Later for a call that takes its turn only to fail, so that no rank waits for it.
// If mistake is nil, the call's own check must find one.
func (c *Comm) Refuse(call *Call, mistake error) engine.Handle {
	return c.later(call, engine.Guard{}, mistake, func(context.Context, *Context) error { return mistake })
}

func (c *Comm) later(call *Call, guard engine.Guard, mistake error, body func(context.Context, *Context) error) engine.Handle {
	l := &later{comm: c, call: *call, body: body}
	l.errand = engine.Errand{Name: call.Kind.Name, Work: l, Guard: guard, CutShort: cmp.Or(l.call.check(c.group), mistake)}
	return c.agenda.Add(&l.errand)
}

func (l *later) Run(ctx context.Context) error {
	return l.comm.runAfter(ctx, nil, &l.call, func(x *Context) error { return l.body(ctx, x) })
}

// A series is any number of collectives that share one turn.
type series struct {
	errand engine.Errand
	comm   *Comm
	call   Call
	f      func(context.Context, *Comm) error
}

var errUnfinished = fault.New(fault.ErrClosed, "its communicator was closed before its function had finished")

// Start is Later for a function that makes collectives of its own. It gets a copy of c
// whose calls have the turn. Once it has returned, that copy is as good as c.
func (c *Comm) Start(call *Call, f func(context.Context, *Comm) error) engine.Handle {
	s := &series{comm: c, call: *call, f: f}
	s.errand = engine.Errand{Name: call.Kind.Name, Work: s, CutShort: errUnfinished}
	return c.agenda.Add(&s.errand)
}

func (s *series) Run(ctx context.Context) (err error) {
	// The call itself moves nothing, but the signatures of those that follow depend on it.
	if err := s.comm.runAfter(ctx, nil, &s.call, func(*Context) error { return nil }); err != nil {
		return err
	}
	inner := *s.comm
	ctx = s.errand.Within(ctx)
	inner.agenda = s.errand.Inner(ctx)
	err = engine.ErrExited
	defer func() { err = inner.agenda.Retire(s.comm.agenda, engine.Recovered(recover(), err)) }()
	return s.f(ctx, &inner)
}
