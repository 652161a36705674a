package collective

import (
	"context"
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
	Packer *Packer
}

// A Packer has the Pack and the Unpack for a part whose data lies scattered.
type Packer = engine.Extra

// Begin makes t the rest of the collective that the caller is running on g. It reports false if t is still
// pending. Otherwise the caller starts t's parts, and then calls Run if name is empty, or else Detach.
func (t *Task) Begin(g *Group, name string) bool {
	g.engine.Lock()
	defer g.engine.Unlock()
	if t.request != nil {
		return false
	}
	if t.partDone == nil {
		t.partDone, t.op.Op, t.signature = t.checkLocked, (*taskOp)(t), &t.call
	}
	t.group, t.name, t.call, t.extra.Done = g, name, g.LatestLocked(), t.partDone
	t.request, t.started, t.next, t.testedAt, t.asked = g.StartOpLocked(&t.op), false, 0, 0, false
	return true
}

// Send starts a part.
func (t *Task) Send(part Part) { t.add(part, false) }

// Receive starts the other end of Send.
func (t *Task) Receive(part Part) { t.add(part, true) }

func (t *Task) add(part Part, receive bool) {
	e, pace := t.group.engine, link.InBurst
	e.Lock()
	defer e.Unlock()
	if part.Packer != nil {
		part.Packer.Done = t.partDone
	}
	if t.name == "" {
		pace = link.Now
	}
	r := t.startLocked(&engine.Message{Data: part.Buffer, Count: len(part.Buffer), Peer: part.Member, Extra: part.Packer}, receive, pace)
	switch {
	case r == nil:
	case r.Done():
		t.checkLocked(r.Err())
	case t.name != "":
		r.StartLocked()
	}
}

// Unpack takes the parts that have come from neighbors. It never waits.
func (t *Task) Unpack() {
	e := t.group.engine
	e.Lock()
	defer e.Unlock()
	e.DrainLocked(false)
}

// checkLocked ends t's request if it can. Err is that of a part which has just ended.
func (t *Task) checkLocked(err error) {
	for t.next < len(t.requests) && t.requests[t.next].Done() {
		t.next++
	}
	if r := t.request; !r.Done() && (err != nil || t.started && t.next == len(t.requests)) {
		if r.CompleteLocked(err); err != nil && t.name != "" {
			r.NoteFailureLocked(&engine.OpError{Name: t.name, Err: err})
		}
	}
}

// Run waits for t within its collective. If ctx ends first, t fails.
func (t *Task) Run(ctx context.Context) error {
	e, r := t.group.engine, t.request
	e.Lock()
	defer e.Unlock()
	t.started = true
	t.checkLocked(nil)
	if err := (*taskOp)(t).WaitLocked(ctx, r, ""); err != nil {
		t.checkLocked(t.explainLocked(err, engine.NoRank))
	}
	defer r.FinishLocked()
	return t.concludeLocked(r.Err())
}

// Detach leaves t to make progress while the program computes.
func (t *Task) Detach() engine.Handle {
	e := t.group.engine
	e.Lock()
	defer e.Unlock()
	e.Network.EndBursts() // its last send is known, so none need be held back
	t.started = true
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
