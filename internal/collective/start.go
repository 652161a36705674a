package collective

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// A series is the function of a Start: any number of collectives that share one turn. It may block
// on anything, so it is no coroutine. Its one step as a progress.Op gives it a goroutine, unless
// a call whose context cannot end has come to wait for it, and run it itself.
type series struct {
	pending *pending
	f       func(context.Context, *Comm) error
	op      progress.Op

	// These are for the calls inside f.
	comm  Comm
	queue queue

	running   bool   // f is running
	goroutine string // the number of the one that runs it; see goroutineLocked
}

var errUnfinished = fault.New(fault.ErrClosed, "its communicator was closed before its function had finished")

// Start is Later for a function that makes collectives of its own. It gets a copy of c
// whose calls have the turn. Once it has returned, that copy is as good as c.
func (c *Comm) Start(call *Call, f func(context.Context, *Comm) error) engine.Handle {
	g, s := c.group, &series{f: f}
	s.op.Steps, s.op.Place = s, progress.Place{Group: c.messages, Name: call.Kind.Name, Peer: engine.NoRank, Queued: true}
	g.engine.Lock()
	defer g.engine.Unlock()
	s.pending = g.newPendingLocked(c, call)
	s.pending.series, s.pending.cutShort = s, errUnfinished
	return c.queue.addLocked(s.pending, nil)
}

func (s *series) ReadyLocked() bool { return true }
func (s *series) StalledLocked()    {}

func (s *series) StepLocked() {
	e := s.pending.comm.group.engine
	go func() {
		own := Goroutine()
		e.Lock()
		defer e.Unlock()
		s.goroutine = own
		s.runLocked()
	}()
}

// runLocked lets go of the lock.
//
//go:noinline
func (s *series) runLocked() {
	p := s.pending
	q, g := p.queue, p.comm.group
	s.comm, s.running = *p.comm, true
	s.comm.queue, s.queue = &s.queue, queue{group: g, owner: p}
	ctx := context.WithValue(q.contextLocked(), startKey{q}, s)
	s.queue.ctx = ctx
	g.engine.Unlock()

	err := errExited
	defer func() {
		err = recovered(recover(), err)
		g.engine.Lock()
		err, s.running = s.retireLocked(err), false
		q.finishLocked(p, err).advanceLocked()
		g.engine.HandOverLocked()
	}()
	// The call itself moves nothing, but the signatures of those that follow depend on it.
	x, refusal := s.comm.Begin(ctx, &p.call)
	if refusal != nil {
		err = refusal
		return
	}
	x.End(nil)
	err = s.f(ctx, &s.comm)
}

// retireLocked waits for the calls inside the function, and sends later ones to the outer queue. Err is
// the function's result, after which those calls may be waiting in vain. It returns the result to report.
func (s *series) retireLocked(err error) error {
	q, g := &s.queue, s.queue.group
	if cause := g.Err; cause != nil && errors.Is(err, context.Canceled) { // that may be what ended its context
		err = fault.New(cause, "%v", cause).Also(err).Blaming(fault.Blamed(cause))
	}
	if g.breakUnlessAgreedLocked(err); err != nil { // it stands for the failures of those calls
		q.broken = true
		for _, h := range q.failed {
			if r := h.RequestLocked(); r != nil {
				r.FileLocked(nil)
			}
		}
		s.pending.fileLocked(s.pending.unreportedLocked(err)) // the world may close before its turn ends
	}
	_ = q.drainLocked(context.Background()) // the context cannot end
	q.outer, q.owner = s.pending.queue, nil
	return err
}

// A call inside the function must not wait for that Start. Its context shows that at once, if it is the one
// that the function was given. Otherwise its goroutine does, which is too slow to ask for until the call has stalled.

// startKey marks the context that a Start on a queue gives to its function.
type startKey struct{ queue *queue }

// running returns the series whose function has the turn on q, or nil.
func (q *queue) running() *series {
	if p := q.list.First(); p != nil && p.series != nil && p.series.running {
		return p.series
	}
	return nil
}

// checkOutside is for a call that is to wait for one of q's collectives.
func (q *queue) checkOutside(ctx context.Context) error {
	if s := q.running(); s != nil && ctx.Value(startKey{q}) == s {
		return s.selfWaitError()
	}
	return nil
}

// checkGoroutineLocked is checkOutside for a call that has stalled. It also reports
// whether a function made the caller's goroutine, and so may be waiting for it.
func (q *queue) checkGoroutineLocked() (child bool, err error) {
	own, creator := GoroutineOf(Stacks(false)[0])
	for s := q.running(); s != nil; s = s.queue.running() {
		if s.goroutineLocked() == own {
			return false, q.running().selfWaitError()
		}
		child = child || s.goroutine == creator
	}
	return child, nil
}

func (s *series) selfWaitError() error {
	return fault.New(fault.ErrInvalid, "this call would wait for the %s that it is in: use the communicator that the function is given", s.pending.Name())
}

// goroutineLocked is for a series that is running. A call that runs one itself does not spend the
// microseconds that it takes to learn its own number, so then it is found from its stack.
func (s *series) goroutineLocked() string {
	if s.goroutine == "" {
		frame := fmt.Sprintf("(*series).runLocked(%p", s)
		for _, stack := range Stacks(true) {
			if strings.Contains(stack, frame) {
				s.goroutine, _ = GoroutineOf(stack)
			}
		}
	}
	return s.goroutine
}

// Goroutine returns the number of the caller's.
func Goroutine() string {
	var start [64]byte
	own, _ := GoroutineOf(string(start[:runtime.Stack(start[:], false)]))
	return own
}

// Stacks returns the caller's stack trace, and with all those of the other goroutines, as far as 8 MiB hold them.
func Stacks(all bool) []string {
	for size := 16 << 10; ; size *= 8 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, all); n < size || size >= 8<<20 {
			return strings.Split(string(buf[:n]), "\n\n")
		}
	}
}

// GoroutineOf reads the number of a goroutine, and that of its creator if it has one, from its stack trace.
func GoroutineOf(stack string) (own, creator string) {
	own, _, _ = strings.Cut(strings.TrimPrefix(stack, "goroutine "), " ")
	_, creation, _ := strings.Cut(stack, "\ncreated by ")
	creation, _, _ = strings.Cut(creation, "\n")
	_, creator, _ = strings.Cut(creation, " in goroutine ")
	return own, creator
}
