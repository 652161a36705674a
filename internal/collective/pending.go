package collective

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/list"
)

// A pending is a collective whose call has returned before it has ended. It is an engine.Op, and
// cannot be cancelled. Once it has ended it is used again, whether or not its result has been reported.
type pending struct {
	work
	ends  uint64 // how often it has ended
	extra engine.Extra
	node  list.Node[pending]
}

// work is the part of a pending that starts from zero.
type work struct {
	comm *Comm
	call Call

	// It has either a series or an algorithm.
	series    *series
	algorithm Algorithm
	operands  Operands
	small     bool     // it runs on a channel
	mistake   error    // its result, if not nil
	context   *Context // once it has begun

	queue   *queue
	request *engine.Request
	// cutShort, if not nil, is its failure if its group closes first and nothing has waited for it.
	cutShort error
	watched  bool // a call has waited for it or tested it
}

func (g *Group) newPendingLocked(c *Comm, call *Call) *pending {
	p := g.spare.Last()
	if p == nil {
		p = new(pending)
		p.extra.Op = p
	} else {
		g.spare.Remove(&p.node)
	}
	p.comm, p.call = c, *call
	return p
}

func (p *pending) Name() string                 { return p.call.Kind.Name }
func (p *pending) StalledLocked()               {}
func (p *pending) ReportLocked(err error) error { return err }

func (p *pending) WaitLocked(ctx context.Context, _ *engine.Request, name string) error {
	return p.queue.awaitLocked(ctx, p, name)
}

func (p *pending) UrgeLocked(ctx context.Context, _ bool) (elsewhere bool, err error) {
	if err := p.queue.checkOutside(ctx); err != nil {
		return false, err
	}
	p.watchLocked()
	return p.queue.list.First().series != nil, nil
}

// beginLocked gives p its number and its context.
func (p *pending) beginLocked() (err error) {
	g, x := p.comm.group, p.comm.context
	if g.Err != nil {
		return g.Err
	}
	if p.small {
		if x, err = g.channelLocked(int((g.history.seq + 1) % board.Channels)); err != nil {
			return err
		}
	}
	x.numberLocked(&p.call)
	x.begin(&p.call)
	p.context = x
	x.startLocked(p)
	return nil
}

// errExited is the result of work that called runtime.Goexit.
var errExited = errors.New("its goroutine exited in the middle")

// recovered is the result of work that has panicked with v, or err if v is nil. The goroutine
// may not be the program's, so it is the request that reports a panic.
func recovered(v any, err error) error {
	if v != nil {
		return fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())
	}
	return err
}

// finishLocked ends p's turn, and returns q.
func (q *queue) finishLocked(p *pending, err error) *queue {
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
		err = &engine.OpError{Name: p.Name(), Err: err}
	}
	p.fileLocked(unreported)
	p.work = work{}
	p.ends++
	g.spare.Push(&p.node, p)
	r.DetachOpLocked()
	r.CompleteLocked(err)
	return q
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
		err = &unwaitedError{p.call.Kind, err}
	}
	p.request.FileLocked(err)
}

// An unwaitedError is formatted only if it is reported, since every Start files one.
type unwaitedError struct {
	kind *Kind
	err  error
}

func (e *unwaitedError) Unwrap() error { return e.err }
func (e *unwaitedError) Error() string {
	return fmt.Sprintf("nothing waited for the result of %s: %v", e.kind.Name, e.err)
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
