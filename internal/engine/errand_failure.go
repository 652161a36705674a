package engine

import (
	"errors"
	"fmt"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// An errandFailure is what closing the world returns unless a call reports an errand's result first.
// An errand gets one when it fails, or from the start if it has a CutShort.
type errandFailure struct {
	name       string
	err        error
	agenda     *Agenda
	request    *request
	generation uint64 // of request, until it is reported
	node       node[errandFailure]
}

func (f *errandFailure) reported() bool { return f.request.generation != f.generation }

func (e *Engine) errandFailures() *list[errandFailure] { return &e.world.agenda.failures }

// setFailureLocked replaces x's failure. Err may be nil.
func (x *Errand) setFailureLocked(err error) {
	failures := x.agenda.group.engine.errandFailures()
	if x.failure != nil {
		failures.remove(&x.failure.node)
		x.failure = nil
	}
	if err != nil {
		x.failure = &errandFailure{name: x.Name, err: err, agenda: x.agenda, request: x.request, generation: x.request.generation}
		failures.push(&x.failure.node, x.failure)
	}
}

// watchLocked notes that a call has waited for x or tested it, and so for those ahead of it.
// The program then knows that they are pending, and may give them up.
func (x *Errand) watchLocked() {
	for n := &x.node; n != nil && !n.item.watched; n = n.previous {
		n.item.watched = true
		n.item.setFailureLocked(nil)
	}
}

// failureOfLocked is what closing the world should return for a result of x's. It may be nil.
func (x *Errand) failureOfLocked(result error) error {
	closed := x.agenda.group.closed.Load() && errors.Is(result, fault.ErrClosed)
	switch {
	case x.agenda.broken:
		return nil
	case x.watched && (closed || errors.Is(result, fault.ErrAborted) || errors.Is(result, fault.ErrPeerGone)):
		return nil // it was given up, and then ended from outside
	case closed:
		return x.CutShort
	}
	return result
}

// noteResultLocked is for an errand whose turn is ending.
func (x *Errand) noteResultLocked(result error) {
	if result != nil {
		result = x.failureOfLocked(result)
	}
	if g := x.agenda.group; result != nil {
		x.agenda.broken = g.cause != nil
		g.engine.dropFailuresLocked((*errandFailure).reported)
	}
	x.setFailureLocked(result)
	x.failure, x.watched = nil, false
}

// dropFailuresLocked forgets some of the failures of errands that are over.
func (e *Engine) dropFailuresLocked(drop func(*errandFailure) bool) {
	for f := range e.errandFailures().all {
		if (f.reported() || f.request.state == done) && drop(f) {
			e.errandFailures().remove(&f.node)
		}
	}
}

// unreportedErrandLocked returns the failure of a non-blocking collective that no call has
// returned, or nil.
func (e *Engine) unreportedErrandLocked() error {
	for f := range e.errandFailures().all {
		gone := fault.BlamedIn(e.config.Job, f.err)
		known := gone != fault.Nobody && errors.Is(f.err, fault.ErrPeerGone) && e.world.members[gone].excused // another call has returned it
		if !f.reported() && !known {
			return fmt.Errorf("nothing waited for the result of %s: %w", f.name, f.err)
		}
	}
	return nil
}
