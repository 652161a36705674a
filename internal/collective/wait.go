package collective

import (
	"cmp"
	"context"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// A wait is what a collective needs before it can go on. It is data and not a
// function, so that a pending collective can keep it without allocating.
type wait struct {
	goal    goal
	member  int
	request *engine.Request // nil unless it is for a message
	flag    hostmem.Flag

	stalled bool
	err     error // why it is over, if not because the goal was met
}

type goal uint8

const (
	nothing goal = iota
	part         // the member's, in the collective: the request, or else the flag
	answer       // to the last question
)

// waitLocked is the one way in which a collective waits.
func (b *batch) waitLocked(ctx context.Context, w wait) (err error) {
	g := b.group
	b.wait = w
	g.history.waiting++
	if b.runner != nil {
		b.runner.pauseLocked()
	} else {
		var place progress.Place
		b.place(&place)
		err = g.engine.WaitLocked(ctx, &place, &progress.Cond{Holds: b.isOverLocked, Follow: b.follow, Stalled: b.stalledLocked})
	}
	g.history.waiting--
	return cmp.Or(err, b.wait.err)
}

func (b *batch) place(p *progress.Place) {
	w := &b.wait
	p.Group, p.Call, p.Tag, p.Broad = b.group.Messages(), b.signature, engine.AnyTag, true
	p.Peer, p.Link, p.Flag = w.member, b.group.LinkTo(w.member), w.flag
}

func (b *batch) follow(s *progress.Set) (stalls bool) {
	if r := b.wait.request; r != nil {
		s.Add(r.Event(), 0)
	}
	return b.wait.goal == part
}

func (b *batch) isOverLocked() bool {
	g, w := b.group, &b.wait
	switch w.goal {
	case nothing:
		return true
	case answer:
		return g.Err != nil || b.question.answered || g.AbsentLocked(w.member)
	}
	// A member raises its flag before it goes, so read its fate first.
	if w.err = g.Err; w.err == nil && w.request == nil && g.AnyAbsentLocked() {
		w.err = g.GoneLocked(w.member)
	}
	if w.flag.Raised() || w.request != nil && w.request.Done() {
		w.err = b.failure
		return true
	}
	if w.err == nil && w.stalled {
		w.err = b.hopelessLocked()
	}
	return w.err != nil
}

func (b *batch) stalledLocked() {
	if w := &b.wait; w.goal == part {
		w.stalled = true
		b.askLocked(w.member, b.signature, false)
	}
}
