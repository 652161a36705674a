package collective

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A batch is the messages of one collective that are in flight together, and the way
// in which that call waits, for them or for a board. Each member's are received in the order sent.
type batch struct {
	group     *Group
	signature *frame.Signature
	tag       int
	runner    *runner      // nil unless the collective is pending
	extra     engine.Extra // of its plain messages
	requests  []*engine.Request
	// owes, if not nil, reports whether a member has yet to make a post that this rank has made.
	owes func(member int) bool

	// Under the lock.
	wait     wait
	failure  error // a disagreement found on the call's behalf
	question question
}

// A question is the last that a collective asked of a member.
type question struct {
	member              int
	seq                 uint64
	answered, forgotten bool
}

// start starts a send or a receive. Its Count is the length of the block that it is part of, which both sides compare.
func (b *batch) start(m *engine.Message, receive bool) {
	e, pace := b.group.engine, link.Now
	if b.runner != nil {
		b.runner.moving(len(m.Data))
		pace = link.InBurst
	}
	e.Lock()
	b.startLocked(m, receive, pace)
	e.Unlock()
}

func (b *batch) moving(size int) {
	if b.runner != nil {
		b.runner.moving(size)
	}
}

// startLocked returns nil for a send that has gone.
func (b *batch) startLocked(m *engine.Message, receive bool, pace link.Pace) (r *engine.Request) {
	if m.Extra == nil {
		m.Extra = &b.extra
	}
	if m.Tag, m.Extra.Call = b.tag, b.signature; receive {
		r = b.group.ReceiveLocked(m)
	} else if r = b.group.SendLocked(m, pace); r == nil {
		return nil
	}
	b.requests = append(b.requests, r)
	return r
}

// complete waits for the messages. After an error the collective must end, which makes the rest let go of their buffers.
func (b *batch) complete(ctx context.Context) error {
	e := b.group.engine
	e.Lock()
	defer e.Unlock()
	for _, r := range b.requests {
		var err error
		if !r.Done() {
			err = b.waitLocked(ctx, wait{goal: part, member: r.Peer(), request: r})
		}
		if err == nil {
			err = r.Err()
		}
		if stray, ok := err.(*engine.StrayError); ok {
			return b.disputeLocked(ctx, stray.Member, stray.Theirs)
		} else if err != nil {
			return b.explainLocked(err, engine.NoRank)
		}
	}
	b.dropLocked()
	return nil
}

// dropLocked is for a batch that is done, or whose group is broken. Either way its requests are done.
func (b *batch) dropLocked() {
	for _, r := range b.requests {
		r.FinishLocked()
	}
	clear(b.requests)
	b.requests = b.requests[:0]
}

// await waits until a flag that member writes is raised. With the zero flag it waits
// to hear why member has failed, which may have been in a later call.
func (b *batch) await(ctx context.Context, member int, flag hostmem.Flag) error {
	b.group.engine.Lock()
	defer b.group.engine.Unlock()
	switch err := b.waitLocked(ctx, wait{goal: part, member: member, flag: flag}); {
	case err == nil:
		return nil
	case flag.Word == nil: // member is not missed in this call, so its being ahead is no mismatch
		return cmp.Or(b.failure, err)
	default:
		return b.explainLocked(err, member)
	}
}

func (b *batch) askLocked(member int, about *frame.Signature, alwaysAnswer bool) {
	b.question = question{member: member, seq: about.Seq}
	b.group.askLocked(member, about, alwaysAnswer)
}

// hopelessLocked says why a collective that has stalled cannot finish, if it cannot.
func (b *batch) hopelessLocked() error {
	g := b.group
	if b.question.forgotten && b.question.seq == b.signature.Seq {
		// The member is many calls further on, so it would have done its part in this one.
		return b.disagreementLocked(b.question.member, frame.Signature{})
	}
	for _, r := range b.requests {
		if r.Done() && r.Err() != nil {
			return r.Err()
		}
	}
	if err := g.DeathLocked(); err != nil {
		return err
	}
	for member := 0; g.AnyAbsentLocked() && b.owes != nil && member < g.Size(); member++ {
		if g.AbsentLocked(member) && b.owes(member) {
			return g.GoneLocked(member)
		}
	}
	return nil
}

// disputeLocked returns the error for a member whose data is of another call. It asks the member for its
// history, unless theirs is itself the first call that differs. The answer breaks the group with the best account.
func (b *batch) disputeLocked(ctx context.Context, member int, theirs frame.Signature) error {
	g := b.group
	if d, differ := g.judgeLocked(member, theirs); differ && d.First {
		return d.explain()
	}
	if about := cmp.Or(g.history.at(theirs.Seq), b.signature); about.Seq <= theirs.Seq { // else the member may never get to it
		b.askLocked(member, about, true)
		_ = b.waitLocked(ctx, wait{goal: answer, member: member}) // with none, the account is only poorer
	}
	switch {
	case b.failure != nil:
		return b.failure
	case errors.Is(g.Err, fault.ErrMismatch):
		return g.Err
	}
	return b.disagreementLocked(member, theirs)
}

// disagreementLocked is the best account from one call of a member's that is known to have made other calls than this rank.
func (b *batch) disagreementLocked(member int, theirs frame.Signature) error {
	g := b.group
	d, differ := g.judgeLocked(member, theirs)
	if !differ {
		d = disagreement{Group: g.Name(), Rank: g.Rank(), Other: member, Mine: *b.signature, Theirs: theirs}
	}
	return d.explain()
}

// explainLocked prefers a disagreement, or a death, to what followed from it.
// Awaited is the member whose flag the call was waiting for, or NoRank.
func (b *batch) explainLocked(err error, awaited int) error {
	g := b.group
	switch {
	case b.failure != nil && !g.Closed.Load():
		return b.failure
	case err == context.DeadlineExceeded:
		return b.lateLocked(awaited)
	case !errors.Is(err, fault.ErrPeerGone):
		return err
	}
	if death := g.DeathLocked(); death != nil {
		return death
	}
	// A member that finished this call, had it made the same one, could not be missed in it.
	if member := g.Blamed(err); member != engine.NoRank && g.Err == nil {
		last := g.LastCallLocked(member)
		overlapping := uint64(0) // how many more it may have begun first
		if b.runner != nil {
			overlapping = board.Channels - 1
		}
		if _, differ := g.judgeLocked(member, last); differ || last.Seq > b.signature.Seq+overlapping {
			return b.disagreementLocked(member, last)
		}
		if g.Members[member].Fate == link.Left && last.Seq < b.signature.Seq && g.IsWorld() {
			return fault.Amplified(err, " without making collective %d of %s, which every rank must make", b.signature.Seq, g.Name())
		}
	}
	return err
}

// lateLocked names the members that the call is known to be waiting for.
func (b *batch) lateLocked(awaited int) error {
	var members []int
	for member := range b.group.Size() {
		if member == awaited || b.owes != nil && b.owes(member) {
			members = append(members, member)
		}
	}
	for _, r := range b.requests {
		if !r.Done() {
			members = append(members, r.Peer())
		}
	}
	if members == nil {
		return context.DeadlineExceeded
	}
	slices.Sort(members)
	return &lateError{slices.Compact(members)}
}

// A lateError is a deadline that passed in a collective.
type lateError struct {
	members []int // that it was waiting for, rising; never empty
}

func (e *lateError) Error() string {
	return fmt.Sprintf("%v, with no word from %s", context.DeadlineExceeded, job.RankPhrase(e.members))
}

func (*lateError) Unwrap() error  { return context.DeadlineExceeded }
func (e *lateError) Suspect() int { return e.members[0] }
