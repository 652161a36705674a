package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// unreported holds the failures that this rank knows of and no call has returned.
// The world's Close returns one of them. Each is filed under the request, the group
// or the peer's identity that it is about, so that a call which does return it can remove it.
type unreported struct {
	failures map[any]filed
	count    int // ever filed
}

type filed struct {
	err   error
	order int
}

func (u *unreported) add(key any, err error) {
	if _, known := u.failures[key]; !known {
		u.count++
		put(&u.failures, key, filed{err, u.count})
	}
}

func (u *unreported) remove(key any) { delete(u.failures, key) }

// first returns the earliest, or nil. Losses come last, since some callers overlook those.
func (u *unreported) first() error {
	var first filed
	for _, f := range u.failures {
		if errors.Is(f.err, errLoss) {
			f.order += u.count
		}
		if first.err == nil || f.order < first.order {
			first = f
		}
	}
	return first.err
}

// harmless are the results of a request that the program may well have no use for.
var harmless = []error{fault.ErrPeerGone, fault.ErrClosed, fault.ErrAborted}

// noteFailedLocked is for the request of a handle, which has just failed.
func (e *Engine) noteFailedLocked(r *request) {
	if r.cancelled == nil && !slices.ContainsFunc(harmless, func(kind error) bool { return errors.Is(r.err, kind) }) {
		e.unreported.add(r, fmt.Errorf("a request failed, and was never waited for: %w", r.err))
	}
}

// noteReturnedLocked is for the error of a call on g.
func (g *Group) noteReturnedLocked(err error) {
	e := g.engine
	if errors.Is(err, fault.ErrMismatch) && g.cause != nil {
		e.unreported.remove(g)
	}
	// A broken group may tell of a death before this rank has seen it.
	if member := g.blamed(err); member != NoRank && errors.Is(err, fault.ErrPeerGone) && !errors.Is(err, errLoss) {
		if p := g.members[member]; p.fate != present || errors.Is(err, fault.ErrAborted) {
			p.excused = true
			e.unreported.remove(p.identity)
		}
	}
}

// errLoss marks an error about lost messages. The peer's end may follow from this
// rank's leaving, so it does not excuse a bad exit as other errors do.
var errLoss = errors.New("messages were lost")

func (e *Engine) lossError(p *peer, how string) *fault.Error {
	return fault.New(fault.ErrPeerGone, "%s %s", e.nameOf(p), how).Also(errLoss).Blaming(p.culprit())
}

// noteLossLocked records that p went before it had all the program's messages.
func (e *Engine) noteLossLocked(p *peer) {
	if p.expendable == 0 && !p.excused {
		e.unreported.add(p.identity, e.lossError(p, "went before it had every message sent to it").Also(fault.ErrLostWithRank))
	}
}

// Expend is for a caller that copes with the death of any member. Close will not report
// that one went before it had a message that was sent before the call of end.
func (g *Group) Expend() (end func()) {
	change := func(by int) {
		g.engine.mu.Lock()
		defer g.engine.mu.Unlock()
		for _, p := range g.members {
			p.expendable, p.excused = p.expendable+by, true
		}
	}
	change(1)
	return func() { change(-1) }
}
