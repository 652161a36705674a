package collective

import (
	"cmp"
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/guard"
)

// A later is a non-blocking collective that runs a blocking algorithm when its turn comes.
type later struct {
	pending pending
	comm    *Comm
	call    Call
	body    func(context.Context, *Context) error
}

// Later is Run for a call that returns at once. Its body runs on any goroutine.
func (c *Comm) Later(call *Call, guard *guard.Guard, body func(context.Context, *Context) error) engine.Handle {
	return c.later(call, guard, nil, body)
}

// Refuse is Later for a call that takes its turn only to fail, so that no rank waits for it.
// If mistake is nil, the call's own check must find one.
func (c *Comm) Refuse(call *Call, mistake error) engine.Handle {
	return c.later(call, nil, mistake, func(context.Context, *Context) error { return mistake })
}

func (c *Comm) later(call *Call, guard *guard.Guard, mistake error, body func(context.Context, *Context) error) engine.Handle {
	l := &later{comm: c, call: *call, body: body}
	l.pending = pending{name: call.Kind.Name, work: l, cutShort: cmp.Or(l.call.check(c.group), mistake)}
	return c.queue.add(&l.pending, guard)
}

func (l *later) run(ctx context.Context) error {
	return l.comm.runAfter(ctx, nil, &l.call, func(x *Context) error { return l.body(ctx, x) })
}

// A series is any number of collectives that share one turn.
type series struct {
	pending pending
	comm    *Comm
	call    Call
	f       func(context.Context, *Comm) error
}

var errUnfinished = fault.New(fault.ErrClosed, "its communicator was closed before its function had finished")

// Start is Later for a function that makes collectives of its own. It gets a copy of c
// whose calls have the turn. Once it has returned, that copy is as good as c.
func (c *Comm) Start(call *Call, f func(context.Context, *Comm) error) engine.Handle {
	s := &series{comm: c, call: *call, f: f}
	s.pending = pending{name: call.Kind.Name, work: s, cutShort: errUnfinished}
	return c.queue.add(&s.pending, nil)
}

func (s *series) run(ctx context.Context) (err error) {
	// The call itself moves nothing, but the signatures of those that follow depend on it.
	if err := s.comm.runAfter(ctx, nil, &s.call, func(*Context) error { return nil }); err != nil {
		return err
	}
	inner, p, g := *s.comm, &s.pending, s.comm.group
	ctx = context.WithValue(ctx, startKey{p.queue}, p)
	inner.queue = &queue{group: g, ctx: ctx, owner: p, goroutine: Goroutine()}
	g.engine.Lock()
	p.inner = inner.queue
	g.engine.Unlock()
	err = errExited
	defer func() { err = inner.queue.retire(s.comm.queue, recovered(recover(), err)) }()
	return s.f(ctx, &inner)
}
