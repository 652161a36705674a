package progress

import (
	"time"

	"github.com/shmcomm/shmcomm/internal/list"
)

// An Op is work that goes on, step by step, after its call has returned: a non-blocking collective.
// Whichever goroutine is making progress takes its next step, as it would copy a chunk.
type Op struct {
	Place // what it waits for
	Steps Steps

	since     time.Duration // when a tick first found it suspended, or 0
	stalled   bool
	suspended bool
	node      list.Node[Op]
}

// Steps are what an Op does.
type Steps interface {
	ReadyLocked() bool
	// StepLocked is called once the Op is ready, and no longer suspended. It may let go of the lock.
	StepLocked()
	// StalledLocked is called once it has been suspended for Timing.Stall.
	StalledLocked()
}

// SuspendLocked leaves op to be stepped when it is ready.
func (l *Loop) SuspendLocked(op *Op) {
	op.since, op.stalled, op.suspended = 0, false, true
	l.ops.Push(&op.node, op)
	l.opsCount++
	l.RemindLocked(Soon)
}

// TakeLocked undoes SuspendLocked, and reports whether op was suspended.
func (l *Loop) TakeLocked(op *Op) bool {
	if !op.suspended {
		return false
	}
	op.suspended = false
	l.ops.Remove(&op.node)
	l.opsCount--
	return true
}

// workLocked copies a chunk and steps the Ops that are ready, for which it lets go of the lock. It reports whether there were any.
func (l *Loop) workLocked() bool {
	copied := l.config.Engine.CopyLocked()
	return l.opsCount > 0 && l.stepOps() || copied
}

// hasWork reports whether workLocked would find any.
func (l *Loop) hasWork() bool {
	for op := range l.ops.All {
		if op.Steps.ReadyLocked() {
			return true
		}
	}
	return l.config.Engine.CanCopyLocked()
}

// StepLocked steps a suspended Op, if it is ready, and reports whether it was.
func (l *Loop) StepLocked(op *Op) bool {
	if !op.Steps.ReadyLocked() {
		return false
	}
	l.TakeLocked(op)
	if op.Steps.StepLocked(); l.stopped { // the rank closed meanwhile, so nobody else will end what is left
		for l.stepOps() {
		}
	}
	return true
}

// stepOps goes round the list once. It holds no place in it, since others may change it during a step.
func (l *Loop) stepOps() (stepped bool) {
	for n := l.opsCount; n > 0 && l.opsCount > 0; n-- {
		if op := l.ops.First(); l.StepLocked(op) {
			stepped = true
		} else {
			l.ops.ToBack(&op.node)
		}
	}
	if stepped {
		l.Network.EndBursts()
	}
	return stepped
}

// stallOps is for a tick. It reports whether any Op has yet to stall.
func (l *Loop) stallOps() (more bool) {
	for op := range l.ops.All {
		now := l.Now()
		if op.since == 0 {
			op.since = now
		}
		if !op.stalled && now-op.since >= l.config.Timing.Stall {
			op.stalled = true
			op.Steps.StalledLocked()
		}
		more = more || !op.stalled
	}
	return more
}

// due says how soon the lanes and the boards need a look.
func (l *Loop) due() Urgency {
	if l.opsCount > 0 {
		return Soon
	}
	return l.config.Engine.DueLocked()
}
