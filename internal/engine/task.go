package engine

import (
	"context"
	"slices"
	"time"
)

// A Task is a request that a higher package defines: the rest of a collective
// whose call has returned. It takes its place in the group's order, and its
// signature, from that call. Any number may be pending, and later collectives may
// run meanwhile, since each member's messages match in the order started.
//
// It has a request of its own, so handles and sleepers treat it as any other. That
// is done once nothing holds the task, or at its first failure. Each unfinished part
// holds it, and so does the code that starts it, until Run or Detach.
//
// A failure breaks the group when it is reported. A task cannot be cancelled.
// Once its result has been reported it may be begun again.
type Task struct {
	name      string
	signature Signature
	call      Collective // for its questions and its batch; it is never the running one
	blocking  bool

	// Under the lock.
	request  *request // nil unless it is pending
	holds    int
	testedAt time.Duration // first
	inquired bool
}

// A TaskError is the result of a detached task, or an errand, that has failed.
type TaskError struct {
	Name string // of the call that started it, with its package
	Err  error
}

func (e *TaskError) Error() string { return e.Name + ": " + e.Err.Error() }

// Begin makes t the rest of the collective that the caller is running on g. It
// reports false if t is still pending. Otherwise the caller starts t's parts, and
// then calls Run if blocking is set, or else Detach.
func (t *Task) Begin(g *Group, name string, blocking bool) bool {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.request != nil {
		return false
	}
	t.name, t.signature, t.blocking = name, *g.history.latest(), blocking
	t.call.group, t.call.signature = g, &t.signature
	t.holds, t.testedAt, t.inquired = 1, 0, false
	r := e.newRequestLocked(g)
	r.state, r.want, r.status, r.task = holding, pattern{NoRank, AnyTag}, noMessage, t
	t.request = r
	return true
}

// Run waits for t within its collective. If ctx ends first, t fails.
func (t *Task) Run(ctx context.Context) error {
	e := t.call.group.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	t.releaseLocked(nil)
	if err := t.awaitLocked(ctx, ""); err != nil {
		e.completeLocked(t.request, t.call.explainLocked(err, NoRank))
	}
	return t.concludeLocked()
}

// Detach leaves t to make progress while the program computes.
func (t *Task) Detach() Handle {
	g := t.call.group
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	g.engine.endBurstsLocked() // its last send is known, so none need be held back
	t.releaseLocked(nil)
	return Handle{g, t.request, t.request.generation, Origin{Peer: NoRank}}
}

// addLocked makes a request, which may be done, one of t's parts. It must be of
// collective traffic, which always ends through completeLocked.
func (t *Task) addLocked(r *request) {
	t.call.batch = append(t.call.batch, r)
	r.whole = t
	t.holds++
	switch {
	case r.state == done:
		t.releaseLocked(r.err)
	case !t.blocking:
		r.group.engine.startLocked(r)
	}
}

// releaseLocked ends one hold on t, with the holder's error.
func (t *Task) releaseLocked(err error) {
	t.holds--
	if r := t.request; r.state != done && (t.holds == 0 || err != nil) {
		r.group.engine.completeLocked(r, err)
	}
}

// awaitLocked waits until t is done or ctx ends.
func (t *Task) awaitLocked(ctx context.Context, name string) error {
	g := t.call.group
	e := g.engine
	defer e.handOverLocked()
	for _, r := range t.call.batch {
		if r.state != done && !e.awaitPartPromptLocked(r) {
			e.progressLocked(r)
		}
		if r.state == done || t.request.state == done {
			continue
		}
		w := g.waiter(name, int(r.want.source), AnyTag)
		w.request, w.collective, w.chained, w.curious = r, true, true, !t.inquired
		var err error
		for err == nil && r.state != done && t.request.state != done {
			err = w.pauseLocked(ctx)
			if w.stalled {
				t.inquireLocked()
			}
		}
		w.endLocked()
		if err != nil && t.request.state != done {
			return err
		}
	}
	return nil
}

// inquireLocked is for a task that has stalled. It asks the members that it waits
// for whether they made the same call, and so also watches them.
func (t *Task) inquireLocked() {
	if t.inquired {
		return
	}
	t.inquired = true
	asked := NoRank
	for _, r := range t.call.batch {
		if member := int(r.want.source); r.state != done && member != asked {
			t.call.askLocked(member, &t.signature, false)
			asked = member
		}
	}
}

// answerTaskLocked fails the task that a member's answer shows to be waiting in vain.
// Either history may have forgotten its call. A member that far on has started
// all its sends for it, and they came before the answer.
func (g *Group) answerTaskLocked(member int, h *head) {
	theirs, forgotten := h.call, h.flag != 0
	if forgotten {
		theirs = Signature{}
	}
	for r := range g.queues[collectiveTraffic].receives.list.all {
		if r.whole != nil && int(r.want.source) == member && r.call.Seq == h.call.Seq && (forgotten || r.call.Digest != theirs.Digest) {
			g.engine.failLocked(r, &strayMessage{member, theirs})
			return
		}
	}
}

// testedLocked is for a program that polls t, and so never stalls in a wait.
func (t *Task) testedLocked() {
	e := t.call.group.engine
	if t.testedAt == 0 {
		t.testedAt = e.now()
	} else if e.now()-t.testedAt >= e.config.Timing.Stall {
		t.inquireLocked()
	}
}

// concludeLocked returns the result of a task that is done, and recycles its
// requests. It may let go of the lock.
func (t *Task) concludeLocked() error {
	g, r := t.call.group, t.request
	e, err := g.engine, r.err
	r.awaited = true
	if stray, ok := err.(*strayMessage); ok {
		err = t.call.disagreementLocked(stray.member, stray.theirs)
	}
	if err != nil {
		g.breakOffLocked(err)
	} else if slices.ContainsFunc(t.call.batch, (*request).isStaged) {
		t.unpackStagedLocked()
	}
	t.call.dropBatchLocked()
	t.request = nil
	e.recycleLocked(r)
	return err
}

// reportLocked is finishLocked for the request of a handle. For a task it may let go of the lock.
func (e *Engine) reportLocked(r *request) (Status, error) {
	t := r.task
	if t == nil {
		return e.finishLocked(r)
	}
	if err := t.concludeLocked(); err != nil {
		return noMessage, &TaskError{t.name, err}
	}
	return noMessage, nil
}
