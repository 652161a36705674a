package collective

import (
	"context"
	"fmt"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// A Task is one round of messages that may outlast the call that starts it. It takes its place
// in the group's order, and its signature, from that call. Any number may be pending, and later
// collectives may run meanwhile, since each member's messages match in the order started.
//
// It is done once all its parts are, or at the first failure, which breaks the group when it is
// reported. It cannot be cancelled. Once its result has been reported it may be begun again.
type Task struct {
	batch
	name     string // empty if its call waits for it
	call     frame.Signature
	op       engine.Extra
	partDone func(error)
	finish   func() // may be nil

	// Under the lock.
	request  *engine.Request // nil unless it is pending
	started  bool            // all its parts have been started
	next     int             // the first of them that may not be done
	testedAt time.Duration   // first
	asked    bool
}

// A Part is one message of a Task.
type Part struct {
	Member int
	// Buffer is the message, or with a Packer only room for it.
	Buffer []byte
	// Values is how many each of its cells has, or 0 where the signature settles that. Both ends compare it.
	Values int
	Packer *Packer
}

// A Packer has the Pack and the Unpack for a part whose data lies scattered.
type Packer = engine.Extra

// Pending reports whether t has been begun on g, and its result not yet reported.
func (t *Task) Pending(g *Group) bool {
	g.engine.Lock()
	defer g.engine.Unlock()
	return t.request != nil
}

// Begin makes t the rest of the collective that the caller is running on g. It reports false if t is still
// pending. Otherwise it keeps the engine's lock, and the caller starts t's parts, and then calls Run if name
// is empty, or else Detach. Those let go of it.
func (t *Task) Begin(g *Group, name string) bool {
	g.engine.Lock()
	if t.request != nil {
		g.engine.Unlock()
		return false
	}
	if t.partDone == nil {
		t.partDone, t.op.Op, t.signature = t.checkLocked, (*taskOp)(t), &t.call
		t.extra.Done = t.partDone
	}
	t.group, t.name, t.call = g, name, g.LatestLocked()
	t.request, t.started, t.next, t.testedAt, t.asked = g.StartOpLocked(&t.op), false, 0, 0, false
	return true
}

// StartLocked starts a part: a send, or the other end of one. It reports whether that is done with its Buffer.
func (t *Task) StartLocked(part *Part, receive bool) (done bool) {
	pace := link.InBurst
	if part.Packer != nil {
		part.Packer.Done = t.partDone
	}
	if t.name == "" {
		pace = link.Now
	}
	var m engine.Message
	m.Data, m.Count, m.Peer, m.Extra = part.Buffer, part.Values, part.Member, part.Packer
	switch r := t.startLocked(&m, receive, pace); {
	case r == nil:
		return true
	case r.Done():
		t.checkLocked(r.Err())
		return true
	case t.name != "":
		r.StartLocked()
	}
	return false
}

// UnpackLocked lets other calls in, and takes the parts that have come from neighbors. It never waits.
func (t *Task) UnpackLocked() {
	t.OutsideLocked(func() {})
	t.group.engine.DrainLocked(false)
}

// OutsideLocked runs f without the lock.
func (t *Task) OutsideLocked(f func()) {
	e := t.group.engine
	e.Unlock()
	defer e.Lock()
	f()
}

// checkLocked ends t's request if it can. Err is that of a part which has just ended.
func (t *Task) checkLocked(err error) {
	for t.next < len(t.requests) && t.requests[t.next].Done() {
		t.next++
	}
	if r := t.request; !r.Done() && (err != nil || t.started && t.next == len(t.requests)) {
		if length, ok := err.(*engine.LengthError); ok {
			err = t.valuesMismatch(length)
		}
		if r.CompleteLocked(err); err != nil && t.name != "" {
			r.NoteFailureLocked(&engine.OpError{Name: t.name, Err: err})
		}
	}
}

func (t *Task) valuesMismatch(e *engine.LengthError) error {
	called := func(values int) string {
		return fmt.Sprintf("called %s with %d for each ID", describe(t.call.Call), values)
	}
	return sideBySide(disagreement{Group: t.group.Name(), Rank: t.group.Rank(), Other: e.Member, Mine: t.call}, "at", called(e.Expected), called(e.Sent), "")
}

// Run waits for t within its collective. If ctx ends first, t fails.
func (t *Task) Run(ctx context.Context) error {
	e, r := t.group.engine, t.request
	defer e.Unlock()
	t.started = true
	t.checkLocked(nil)
	if err := (*taskOp)(t).WaitLocked(ctx, r, ""); err != nil {
		t.checkLocked(t.explainLocked(err, engine.NoRank))
	}
	err := t.concludeLocked(r.Err())
	r.FinishLocked()
	return err
}

// Detach leaves t to make progress while the program computes. If it succeeds, the call that
// reports so first runs finish, unless that is nil, without the lock. By then t may be begun again.
func (t *Task) Detach(finish func()) engine.Handle {
	e := t.group.engine
	defer e.Unlock()
	e.Network.EndBursts() // its last send is known, so none need be held back
	t.started, t.finish = true, finish
	t.checkLocked(nil)
	return t.request.HandleLocked(engine.OriginOf(engine.NoRank, 0), nil)
}

// concludeLocked returns the result of a task that is done. It may let go of the lock.
func (t *Task) concludeLocked(err error) error {
	if stray, ok := err.(*engine.StrayError); ok {
		err = t.disagreementLocked(stray.Member, stray.Theirs)
	}
	if err != nil {
		t.group.BreakLocked(err)
	}
	t.dropLocked()
	t.request = nil
	return err
}

// A taskOp is a Task as the engine sees it.
type taskOp Task

func (t *taskOp) Name() string { return t.name }

func (t *taskOp) WaitLocked(ctx context.Context, r *engine.Request, name string) (err error) {
	for err == nil && !r.Done() {
		part := t.requests[t.next]
		var place progress.Place
		t.wait.member = part.Peer()
		if t.place(&place); name != "" {
			place.Name, place.For, place.Call = name, t.name, nil
		}
		err = t.group.engine.WaitLocked(ctx, &place, &progress.Cond{
			Holds: func() bool { return part.Done() || r.Done() },
			Follow: func(s *progress.Set) bool {
				s.Add(part.Event(), 0)
				return !t.asked
			},
			Stalled: t.StalledLocked,
		})
	}
	return err
}

// UrgeLocked is for a program that polls t, and so never stalls in a wait.
func (t *taskOp) UrgeLocked(_ context.Context, polling bool) (bool, error) {
	if e := t.group.engine; polling && t.testedAt == 0 {
		t.testedAt = e.Now()
	} else if polling && e.Now()-t.testedAt >= e.Config.Timing.Stall {
		t.StalledLocked()
	}
	return false, nil
}

// StalledLocked asks the members that t waits for whether they made the same call.
func (t *taskOp) StalledLocked() {
	asked := engine.NoRank
	for _, r := range t.requests {
		if !t.asked && !r.Done() && r.Peer() != asked {
			asked = r.Peer()
			t.group.askLocked(asked, t.signature, false)
		}
	}
	t.asked = true
}

func (t *taskOp) ReportLocked(err error) error {
	if err = (*Task)(t).concludeLocked(err); err != nil {
		return &engine.OpError{Name: t.name, Err: err}
	}
	if t.finish != nil {
		(*Task)(t).OutsideLocked(t.finish)
	}
	return nil
}

// PartLimit is the longest part, to or from a member, that is eager. It is the same
// on both. Only for a neighbor, whose messages are cheap, is it also at most wish.
func (g *Group) PartLimit(member, wish int) int {
	p := g.Members[member]
	if p.Neighbor == nil {
		return p.EagerLimit()
	}
	return min(p.EagerLimit(), wish)
}
