package collective

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/progress"
)

// A runner carries out a Context's pending collectives, by running the blocking algorithm as a coroutine.
// That pauses where it would wait, and after each post's worth of data, and is a progress.Op meanwhile.
// The engine's lock passes to the coroutine when it is resumed, and back when it pauses.
type runner struct {
	context   *Context
	pending   *pending // nil while there is none
	op        progress.Op
	coroutine coroutine
	run       func() // runLocked, which it would allocate to name again
	moved     int    // bytes, in this step
}

// startLocked gives p, whose collective has begun on x, to x's runner.
func (x *Context) startLocked(p *pending) {
	r := x.idle
	if r == nil {
		r = &runner{context: x}
		r.op.Steps, r.run, x.idle = r, r.runLocked, r
	}
	r.pending, x.runner, x.wait = p, r, wait{}
	r.suspendLocked()
}

func (r *runner) suspendLocked() {
	r.context.place(&r.op.Place)
	r.context.group.engine.SuspendLocked(&r.op)
}

// pauseLocked returns once the context's wait is over.
func (r *runner) pauseLocked() {
	r.suspendLocked()
	r.coroutine.pause()
}

// moving bounds the time that a step takes from a call with a deadline, or from one that only starts a collective.
func (r *runner) moving(size int) {
	if x := r.context; r.moved >= x.Room() {
		x.group.engine.Lock()
		x.wait = wait{}
		r.pauseLocked()
		x.group.engine.Unlock()
	}
	r.moved += size
}

// ReadyLocked lets one of a group's collectives run at a time, so that an operator of the program's need not be reentrant.
func (r *runner) ReadyLocked() bool { return !r.context.group.stepping && r.context.isOverLocked() }

func (r *runner) StalledLocked() { r.context.stalledLocked() }

func (r *runner) StepLocked() {
	g := r.context.group
	g.stepping, r.moved = true, 0
	r.coroutine.resume(r.run)
	g.stepping = false
	g.releaseIfIdleLocked()
}

// runLocked is the coroutine's function.
func (r *runner) runLocked() {
	x, p, err := r.context, r.pending, errExited
	defer func() {
		err = recovered(recover(), err)
		x.End(err)
		x.group.engine.Lock()
		r.pending, x.runner = nil, nil
		if p.queue.finishLocked(p, err).advanceLocked(); err == errExited {
			r.coroutine.exiting = true
			r.coroutine.pause()
		}
	}()
	x.group.engine.Unlock()
	if p.mistake != nil {
		err = p.mistake
	} else {
		err = p.algorithm(context.Background(), x, &p.operands)
	}
}
