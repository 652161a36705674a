package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/job"
)

// A Collective is the engine's part in one collective in flight. Between Begin
// and End it is for the goroutine that made the call, and afterwards it may be
// used for another on the same group.
type Collective struct {
	// Owes, if not nil, reports whether a member has yet to do something that this
	// rank can see without a message. It is called under the engine's lock.
	Owes func(member int) bool
	// Unread, if not nil, shows calls of other members that this rank may not have needed to
	// look at. It is called under the engine's lock, once the group is closed and idle.
	Unread func(compare func(member int, theirs Signature))

	group     *Group
	signature *Signature
	began     time.Time
	batch     []*request

	// Under the lock.
	failure  error // a disagreement found on the call's behalf
	question question
}

// A question is the last that a collective asked of a member.
type question struct {
	member              int
	seq                 uint64
	answered, forgotten bool
}

// Begin starts a collective, after the errands on an agenda, which is nil for an errand's own.
// If it succeeds, the caller must call c.End. If it fails it has not touched c, which may be in use.
func (g *Group) Begin(ctx context.Context, c *Collective, call *Call, after *Agenda) error {
	g.engine.mu.Lock()
	if !g.mayBeginLocked(after) {
		if err := g.prepareLocked(ctx, after); err != nil {
			g.engine.mu.Unlock()
			return err
		}
	}
	g.beginAndUnlock(c, call)
	return nil
}

// BeginNow is Begin, if that needs no wait and cannot fail. Otherwise it does nothing and reports false.
func (g *Group) BeginNow(c *Collective, call *Call, after *Agenda) bool {
	g.engine.mu.Lock()
	if !g.mayBeginLocked(after) {
		g.engine.mu.Unlock()
		return false
	}
	g.beginAndUnlock(c, call)
	return true
}

func (g *Group) mayBeginLocked(after *Agenda) bool {
	return g.err == nil && after.isClear() && g.history.running() == nil && !g.engine.host.HasNews()
}

// prepareLocked returns nil once a collective may begin. It may let go of the lock.
func (g *Group) prepareLocked(ctx context.Context, after *Agenda) (err error) {
	for err == nil && after != nil && !after.current().errands.empty() {
		g.engine.mayExitLocked(func() { err = after.current().awaitLocked(ctx, nil) })
	}
	if err == nil || g.err != nil {
		return g.refuseCallLocked()
	}
	g.breakOffLocked(err)
	return err
}

// beginAndUnlock needs the lock held.
func (g *Group) beginAndUnlock(c *Collective, call *Call) {
	e := g.engine
	if g.history.seq == firstHistoryLength-1 {
		g.history.grow()
	}
	c.signature = g.history.add(call)
	if g.history.last != c {
		c.group, g.history.last = g, c
	}
	if len(g.history.questions) > 0 {
		g.answerQuestionsLocked()
	}
	e.mu.Unlock()
	if e.config.Recorder != nil {
		c.began = time.Now()
	}
}

func (g *Group) refuseCallLocked() error {
	e := g.engine
	if g.err == nil && g.history.running() != nil {
		other := e.config.Narrator.Describe(g.history.latest().Call)
		err := fault.New(fault.ErrInvalid, "another goroutine is in %s on %s: give each its own communicator, from Dup", other, g.name)
		g.breakOffLocked(err)
		return err
	}
	e.progressLocked(nil)
	return g.err
}

// Signature is the call's. It is valid until End.
func (c *Collective) Signature() *Signature { return c.signature }

// End finishes the collective. An error breaks the group. Root, or a negative
// number, and the size of the caller's data are for the recorder.
func (c *Collective) End(err error, root, size int) {
	g := c.group
	e := g.engine
	if e.config.Recorder != nil {
		g.record(c.began, e.config.Narrator.Name(c.signature.Call), root, AnyTag, size)
	}
	if err != nil {
		e.mu.Lock()
		g.breakOffLocked(err)
		c.dropBatchLocked()
		e.mu.Unlock()
	}
	// closeLocked stores and loads these the other way round, so one of the two releases the group.
	g.history.ended.Store(c.signature.Seq)
	if g.closed.Load() {
		e.mu.Lock()
		g.releaseIfIdleLocked()
		e.mu.Unlock()
	}
}

// StartSend adds a send to the batch that Complete waits for. Each member's
// messages are received in the order sent. Src may be part of a block of whole
// bytes, which the receiver compares with what it expects.
func (c *Collective) StartSend(to int, src []byte, whole int) {
	g := c.group
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	r, err := g.startSendLocked(c.signature, &Buffer{Bytes: src, Count: whole}, to, 0, true)
	if err != nil {
		r = g.endedLocked(Status{}, err)
	}
	if r != nil {
		c.batch = append(c.batch, r)
	}
}

// StartRecv adds the other end of StartSend to the batch.
func (c *Collective) StartRecv(from int, dst []byte, whole int) {
	c.startRecv(from, &Buffer{Bytes: dst, Count: whole}, nil)
}

// StartRecvNew adds a receive of any size to the batch.
func (c *Collective) StartRecvNew(from int, allocate Allocator) {
	c.startRecv(from, &Buffer{}, allocate)
}

func (c *Collective) startRecv(from int, b *Buffer, allocate Allocator) {
	g := c.group
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	c.batch = append(c.batch, g.startReceiveLocked(c.signature, b, allocate, from, 0))
}

// A LengthError means that a member, in the same call, sent another number of
// bytes than this rank expected.
type LengthError struct{ Member, Sent, Expected int }

func (*LengthError) Error() string { return "ranks disagree on a length" }

// A strayMessage is of another call than the receive that it matched.
type strayMessage struct {
	member int
	theirs Signature
}

func (*strayMessage) Error() string { return "a message is of another collective" }

// Complete waits for the batch. After an error the caller must go on to End,
// which makes the rest of the batch let go of its buffers.
func (c *Collective) Complete(ctx context.Context) error {
	g := c.group
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.handOverLocked()
	for _, r := range c.batch {
		if r.state != done && !e.awaitPromptLocked(r) {
			e.progressLocked(r)
		}
		var err error
		if r.state != done {
			w := g.waiter("", int(r.want.source), AnyTag)
			w.request, w.chained = r, true
			err = c.awaitLocked(ctx, &w)
		}
		if err == nil {
			err = r.err
		}
		if stray, ok := err.(*strayMessage); ok {
			return c.disputeLocked(ctx, stray.member, stray.theirs)
		}
		if err != nil {
			return c.explainLocked(err, NoRank)
		}
	}
	c.dropBatchLocked()
	return nil
}

// dropBatchLocked is for a batch that is done, or whose group is broken. Then
// only a pull can be left, and that soon ends.
func (c *Collective) dropBatchLocked() {
	e := c.group.engine
	for _, r := range c.batch {
		if r.state != done {
			_ = e.awaitLocked(context.Background(), "", r) // the context cannot end
		}
		e.finishLocked(r)
	}
	clear(c.batch)
	c.batch = c.batch[:0]
}

// Await waits until a flag that member writes is raised. With the zero flag it waits
// to hear why member has failed, which may have been in a later call.
func (c *Collective) Await(ctx context.Context, member int, flag hostmem.Flag) error {
	g := c.group
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	w := g.waiter("", member, AnyTag)
	w.flag = flag
	switch err := c.awaitLocked(ctx, &w); {
	case err == nil:
		return nil
	case flag.Word == nil: // member is not missed in this call, so its being ahead is no mismatch
		return cmp.Or(c.failure, err)
	default:
		return c.explainLocked(err, member)
	}
}

// awaitLocked waits for one member's part in the collective.
func (c *Collective) awaitLocked(ctx context.Context, w *waiter) error {
	g := c.group
	w.collective, w.curious = true, true
	defer w.endLocked()
	g.history.waiting++
	defer func() { g.history.waiting-- }()
	var err error
	for {
		// A member raises its flag before it goes, so read its fate first.
		if g.err != nil {
			err = g.err
		} else if gone := g.goneErrorLocked(w.peer); gone != nil && w.request == nil {
			err = gone
		}
		if w.flag.Raised() || w.request != nil && w.request.state == done {
			return c.failure
		}
		if w.stalled {
			c.askLocked(w.peer, c.signature, false)
		}
		if err == nil && !w.curious {
			err = c.hopelessLocked()
		}
		if err != nil {
			return err
		}
		err = w.pauseLocked(ctx)
	}
}

func (c *Collective) askLocked(member int, about *Signature, alwaysAnswer bool) {
	c.question = question{member: member, seq: about.Seq}
	if g := c.group; g.err == nil {
		g.tellLocked(member, frameAsk, head{call: *about, flag: flagIf(alwaysAnswer)}, nil)
	}
}

// hopelessLocked says why a collective that has stalled cannot finish, if it cannot.
func (c *Collective) hopelessLocked() error {
	g := c.group
	if c.question.forgotten && c.question.seq == c.signature.Seq {
		// The member is many calls further on, so it would have done its part in this one.
		return c.disagreementLocked(c.question.member, Signature{})
	}
	for _, r := range c.batch {
		if r.state == done && r.err != nil {
			return r.err
		}
	}
	if err := g.deathErrorLocked(); err != nil {
		return err
	}
	for member := 0; g.absence.count > 0 && c.Owes != nil && member < len(g.members); member++ {
		if g.isAbsentLocked(member) && c.Owes(member) {
			return g.goneErrorLocked(member)
		}
	}
	return nil
}

// Dispute returns the error for a member whose data is of another call.
func (c *Collective) Dispute(ctx context.Context, member int, theirs Signature) error {
	c.group.engine.mu.Lock()
	defer c.group.engine.mu.Unlock()
	return c.disputeLocked(ctx, member, theirs)
}

// disputeLocked asks the member for its history, unless theirs is itself the
// first call that differs. The answer breaks the group with the best account.
func (c *Collective) disputeLocked(ctx context.Context, member int, theirs Signature) error {
	g := c.group
	if d, differ := g.judgeLocked(member, theirs); differ && d.First {
		return g.engine.config.Narrator.Explain(d)
	}
	about := g.history.at(theirs.Seq)
	if about == nil {
		about = c.signature
	}
	if about.Seq <= theirs.Seq { // else the member may never get to it
		c.askLocked(member, about, true)
		w := g.waiter("", member, AnyTag)
		w.collective = true
		g.history.waiting++
		for g.err == nil && !c.question.answered && !g.isAbsentLocked(member) && w.pauseLocked(ctx) == nil {
		}
		g.history.waiting--
		w.endLocked()
	}
	switch {
	case c.failure != nil:
		return c.failure
	case errors.Is(g.err, fault.ErrMismatch):
		return g.err
	}
	return c.disagreementLocked(member, theirs)
}

// disagreementLocked is the best account from one call of a member's that is
// known to have made other calls than this rank.
func (c *Collective) disagreementLocked(member int, theirs Signature) error {
	g := c.group
	d, differ := g.judgeLocked(member, theirs)
	if !differ {
		d = Disagreement{Group: g.name, Rank: g.rank, Other: member, Mine: *c.signature, Theirs: theirs}
	}
	return g.engine.config.Narrator.Explain(d)
}

// A lateError is a deadline that passed in a collective.
type lateError struct {
	members []int // that it was waiting for, rising; never empty
}

func (e *lateError) Error() string {
	return fmt.Sprintf("%v, with no word from %s", context.DeadlineExceeded, job.RankPhrase(e.members))
}

func (*lateError) Unwrap() error { return context.DeadlineExceeded }

// lateLocked names the members that the call is known to be waiting for. Awaited is one of them, or NoRank.
func (c *Collective) lateLocked(awaited int) error {
	var members []int
	for member := range c.group.members {
		if member == awaited || c.Owes != nil && c.Owes(member) {
			members = append(members, member)
		}
	}
	for _, r := range c.batch {
		if r.state != done {
			members = append(members, int(r.want.source))
		}
	}
	if members == nil {
		return context.DeadlineExceeded
	}
	slices.Sort(members)
	return &lateError{slices.Compact(members)}
}

// explainLocked prefers a disagreement, or a death, to what followed from it.
// Awaited is the member whose flag the call was waiting for, or NoRank.
func (c *Collective) explainLocked(err error, awaited int) error {
	g := c.group
	if c.failure != nil && !g.closed.Load() {
		return c.failure
	}
	if err == context.DeadlineExceeded {
		return c.lateLocked(awaited)
	}
	if !errors.Is(err, fault.ErrPeerGone) {
		return err
	}
	if death := g.deathErrorLocked(); death != nil {
		return death
	}
	// A member that finished this call, had it made the same one, could not be missed in it.
	if member := g.blamed(err); member != NoRank && g.err == nil {
		last := g.lastCallLocked(member)
		if _, differ := g.judgeLocked(member, last); differ || last.Seq > c.signature.Seq {
			return c.disagreementLocked(member, last)
		}
		if g.members[member].fate == left && last.Seq < c.signature.Seq && g == g.engine.world {
			return fault.Amplified(err, " without making collective %d of %s, which every rank must make", c.signature.Seq, g.name)
		}
	}
	return err
}
