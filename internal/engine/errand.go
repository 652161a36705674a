package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
)

// An Errand is a collective whose call has returned before it has run. It waits its
// turn on an Agenda, and is then run like a blocking one. It has a request of its own,
// so handles and sleepers treat it as any other. It cannot be cancelled.
//
// Once its turn is over it may be added again, whether or not its result has been reported.
type Errand struct {
	Name string // of the call, with its package
	Work Work
	// Begun says that its collective has begun, with BeginNow.
	Begun bool
	// Early is Work itself, if moreover peers need nothing more of it.
	Early Early
	// Tame says that Work runs none of the program's code, and so is sure to return.
	Tame  bool
	Guard Guard
	// CutShort, if not nil, is its failure if its group closes first and nothing has waited for it.
	CutShort error

	// Under the lock.
	agenda  *Agenda
	request *request
	node    node[Errand]
	inner   *Agenda // while its function runs, if it has one
	failure *errandFailure
	watched bool // a call has waited for it or tested it
}

// Work is what an errand does.
type Work interface {
	// Run runs without the engine's lock, on any goroutine. Its context ends with the group.
	Run(ctx context.Context) error
}

// Early work only has to collect what its peers provide. Its Run gets the context
// of whoever waits, and may return ErrInterrupted, to be run again.
type Early interface {
	// Ready reports whether Run would not wait. It is called under the lock, and never during Run.
	Ready() bool
}

// ErrInterrupted means that Early work's context has ended, and nothing else has happened.
var ErrInterrupted = errors.New("the wait was interrupted")

// ErrExited is the result of work that called runtime.Goexit.
var ErrExited = errors.New("its goroutine exited in the middle")

// Recovered is the result of work that has panicked with v, or err if v is nil. The goroutine
// may not be the program's, so it is the request that reports a panic.
func Recovered(v any, err error) error {
	if v != nil {
		return fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())
	}
	return err
}

// runFirstLocked runs the errand whose turn it is, which nobody may have taken. It lets go
// of the lock. Ctx is for Early work, and it reports false if that has interrupted it.
func (a *Agenda) runFirstLocked(ctx context.Context) (finished bool) {
	x, g := a.errands.first.item, a.group
	if x.Early == nil {
		ctx = a.contextLocked()
	} else if g.engine.config.Recorder != nil { // what the program did meanwhile is no part of the call
		g.history.last.began = g.engine.clock()
	}
	a.taken = true
	g.engine.mu.Unlock()

	err := ErrExited
	defer func() {
		err = Recovered(recover(), err)
		g.engine.mu.Lock()
		a.taken = false
		if finished = err != ErrInterrupted; finished {
			a.finishLocked(x, err)
		}
		if err == ErrExited {
			a.summonLocked()
		}
	}()
	err = x.Work.Run(ctx)
	return
}

// isLoneAndEarly reports whether x needs only waitEarlyAndUnlock. An Early errand is always the first.
func (x *Errand) isLoneAndEarly() bool {
	return x.Early != nil && x.Tame && !x.agenda.taken && x.agenda.errands.last == &x.node
}

// waitEarlyAndUnlock is Wait for the live handle of such an errand, with nothing
// being observed. The general way would take as long again as the collective.
func (x *Errand) waitEarlyAndUnlock(ctx context.Context) (Status, Outcome, error) {
	a, r := x.agenda, x.request
	e := a.group.engine
	a.taken, r.awaited = true, true
	e.mu.Unlock()
	err := x.Work.Run(ctx)
	e.mu.Lock()
	a.taken, r.awaited = false, false
	if err == nil && a.errands.last == &x.node && a.advanced == nil && r.sleepers.empty() && r.cancelled == nil {
		// Nobody else has come to know of r, so it can serve the next errand as it is.
		a.errands, x.watched = list[Errand]{}, false
		e.duty.errands--
		r.generation++
		a.spare = r
		e.mu.Unlock()
		return noMessage, Finished, nil
	}
	status, outcome := Status{}, Pending
	if err == ErrInterrupted {
		x.watchLocked()
		err = ctx.Err()
	} else {
		a.finishLocked(x, err)
		status, outcome, err = noMessage, Finished, r.err
		e.recycleLocked(r)
	}
	a.leaveLocked()
	e.mu.Unlock()
	return status, outcome, err
}

// An AgreedError is a failure that all members of a group share, so that it need not break it.
type AgreedError interface {
	error
	AgreedBy() *Group
}

func (g *Group) breakUnlessAgreedLocked(err error) {
	agreed, ok := errors.AsType[AgreedError](err)
	if err != nil && !(ok && agreed.AgreedBy() != nil && agreed.AgreedBy().SameMembers(g)) {
		g.breakOffLocked(err)
	}
}

// finishLocked ends x's turn.
func (a *Agenda) finishLocked(x *Errand, err error) {
	r := x.request
	a.errands.remove(&x.node)
	if err != nil {
		a.group.breakUnlessAgreedLocked(err)
	}
	x.noteResultLocked(err)
	x.agenda, x.request, r.errand = nil, nil, nil
	if err != nil {
		err = &TaskError{x.Name, err}
	}
	a.group.engine.duty.errands--
	a.group.engine.completeLocked(r, err)
	if a.advanced != nil {
		close(a.advanced)
		a.advanced = nil
	}
}

// contextLocked returns that of a's errands, which ends when the group is closed or broken.
func (a *Agenda) contextLocked() context.Context {
	if a.ctx != nil {
		return a.ctx
	}
	g := a.group
	if g.ctx == nil {
		g.ctx, g.cancel = context.WithCancelCause(context.Background())
		if g.err != nil {
			g.cancel(g.err)
		}
	}
	return g.ctx
}

// mayExitLocked calls f, which may run errands, for a caller that has not deferred its unlocking.
// It unlocks if their work ends the goroutine, as t.Fatal does.
func (e *Engine) mayExitLocked(f func()) {
	returned := false
	defer func() {
		if !returned {
			e.mu.Unlock()
		}
	}()
	f()
	returned = true
}
