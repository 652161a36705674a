package collective

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/list"
)

// A pending is a collective whose call has returned before it has run. It waits its turn in a
// queue, and is then run like a blocking one. It is an engine.Op, and cannot be cancelled.
// Once its turn is over it may be added again, whether or not its result has been reported.
type pending struct {
	name string // of the call, with its package
	work interface {
		// run runs without the lock, on any goroutine. Its context ends with the group, unless it is early.
		run(ctx context.Context) error
	}
	begun bool   // its collective has
	early *Early // and moreover peers need nothing more of it
	// cutShort, if not nil, is its failure if its group closes first and nothing has waited for it.
	cutShort error

	// Under the lock.
	extra   engine.Extra
	queue   *queue
	request *engine.Request
	node    list.Node[pending]
	inner   *queue // while its function runs, if it has one
	watched bool   // a call has waited for it or tested it
}

func (p *pending) Name() string                 { return p.name }
func (p *pending) StalledLocked()               {}
func (p *pending) ReportLocked(err error) error { return err }

func (p *pending) WaitLocked(ctx context.Context, _ *engine.Request, _ string) error {
	return p.queue.awaitLocked(ctx, p)
}

func (p *pending) UrgeLocked(ctx context.Context, polling bool) (elsewhere bool, err error) {
	q := p.queue
	if err := q.checkOutside(ctx); err != nil {
		return false, err
	}
	q.urgeLocked(polling)
	return q.hasWorker, nil
}

var (
	// errInterrupted means that the context of early work has ended, and nothing else has happened.
	errInterrupted = errors.New("the wait was interrupted")
	// errExited is the result of work that called runtime.Goexit.
	errExited = errors.New("its goroutine exited in the middle")
)

// recovered is the result of work that has panicked with v, or err if v is nil. The goroutine
// may not be the program's, so it is the request that reports a panic.
func recovered(v any, err error) error {
	if v != nil {
		return fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())
	}
	return err
}

// runFirstLocked runs the collective whose turn it is, which nobody else may be running. It lets go
// of the lock. Ctx is for early work, and it reports false if that has interrupted it.
func (q *queue) runFirstLocked(ctx context.Context) (finished bool) {
	p, e := q.list.First(), q.group.engine
	if p.early == nil {
		ctx = q.contextLocked()
	} else { // what the program did meanwhile is no part of the call
		p.early.context.began = e.Clock()
	}
	q.running = true
	e.Unlock()

	err := errExited
	defer func() {
		err = recovered(recover(), err)
		e.Lock()
		if q.running, finished = false, err != errInterrupted; finished {
			q.finishLocked(p, err)
		}
		if err == errExited {
			q.startWorkerLocked()
		}
	}()
	err = p.work.run(ctx)
	return
}

// finishLocked ends p's turn.
func (q *queue) finishLocked(p *pending, err error) {
	g, r := q.group, p.request
	q.list.Remove(&p.node)
	var unreported error
	if err != nil {
		g.breakUnlessAgreedLocked(err)
		if unreported = p.unreportedLocked(err); unreported != nil {
			if q.broken = g.BrokenLocked(); q.owner != nil {
				q.failed = append(q.failed, r.HandleLocked(0, nil))
			}
		}
		err = &engine.OpError{Name: p.name, Err: err}
	}
	p.fileLocked(unreported)
	p.queue, p.request, p.watched = nil, nil, false
	r.DetachOpLocked()
	if r.CompleteLocked(err); q.advanced != nil {
		close(q.advanced)
		q.advanced = nil
	}
}

// An AgreedError is a failure that all members of a group share, so that it need not break it.
type AgreedError interface {
	error
	AgreedBy() *Group
}

func (g *Group) breakUnlessAgreedLocked(err error) {
	agreed, ok := errors.AsType[AgreedError](err)
	if err != nil && !(ok && agreed.AgreedBy() != nil && agreed.AgreedBy().SameMembers(g)) {
		g.BreakLocked(err)
	}
}

// fileLocked sets what the world's Close returns unless p's result is reported first. Err may be nil.
func (p *pending) fileLocked(err error) {
	if err != nil {
		err = fmt.Errorf("nothing waited for the result of %s: %w", p.name, err)
	}
	p.request.FileLocked(err)
}

// unreportedLocked is what to file for a result of p's. It may be nil.
func (p *pending) unreportedLocked(result error) error {
	closed := p.queue.group.Closed.Load() && errors.Is(result, fault.ErrClosed)
	switch {
	case p.queue.broken:
		return nil
	case p.watched && (closed || errors.Is(result, fault.ErrAborted) || errors.Is(result, fault.ErrPeerGone)):
		return nil // it was given up, and then ended from outside
	case closed:
		return p.cutShort
	}
	return result
}

// watchLocked notes that a call has waited for p or tested it, and so for those ahead of it.
// The program then knows that they are pending, and may give them up.
func (p *pending) watchLocked() {
	for ; p != nil && !p.watched; p = p.node.Previous() {
		p.watched = true
		p.fileLocked(nil)
	}
}
