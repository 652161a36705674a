package member

import (
	"cmp"
	"context"
	"errors"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// maxShrinkRanks is two jobs of the largest size. A rankSet of that many fits in a lane.
const maxShrinkRanks = 1 << 17

// errShrinkFailed is the kind of break by which a member makes Shrink fail on all.
var errShrinkFailed = errors.New("a rank's Shrink has failed")

// shrinks is a group's agreements, which are numbered from 0.
type shrinks struct {
	agreements map[uint32]*agreement // those that are undecided here
	decided    uint32                // how many are
	decision   uint64                // the latest
}

// current is the agreement that this rank has joined, or nil.
func (s *shrinks) current() *agreement {
	if a := s.agreements[s.decided]; a != nil && a.call != nil {
		return a
	}
	return nil
}

// A shrinkCall is the program's side of an agreement. The others cannot do without this rank, so
// a call that fails leaves the agreement running. A later one takes it up, unless it has ended.
type shrinkCall struct {
	name    string // of the group to be
	waiting bool
	shrunk  *Group
	err     error
}

// Shrink revokes g, and returns a group of its survivors, which every one of them has made.
// The caller passes any failure in finishing its communicator to FailShrink.
func (g *Group) Shrink(ctx context.Context, name string) (*Group, error) {
	j := g.job
	j.Lock()
	defer j.Unlock()
	j.PollLocked()
	defer j.HandOverLocked()
	call, err := g.joinShrinkLocked(name)
	if err != nil {
		return nil, err
	}
	err = g.awaitLocked(ctx, "Shrink", func() bool { return call.shrunk != nil || call.err != nil || j.aborted != nil })
	if call.waiting = false; call.shrunk != nil {
		return call.shrunk, nil
	}
	call.err = cmp.Or(call.err, j.aborted, err)
	return nil, call.err
}

func (g *Group) joinShrinkLocked(name string) (*shrinkCall, error) {
	switch a := g.shrinks.current(); {
	case g.Closed.Load():
		return nil, g.ClosedError()
	case g.job.aborted != nil:
		return nil, g.job.aborted
	case g.Size() > maxShrinkRanks:
		return nil, fault.New(fault.ErrInvalid, "%s has %d ranks, and the limit is %d", g.Name(), g.Size(), maxShrinkRanks)
	case a != nil && a.call.waiting:
		return nil, fault.New(fault.ErrInvalid, "another goroutine is in Shrink on %s", g.Name())
	case a != nil:
		a.call.waiting, a.call.err = true, nil
		return a.call, nil
	}
	g.revokeLocked()
	call := &shrinkCall{name: name, waiting: true}
	g.agreementLocked(g.shrinks.decided).call = call
	g.job.Awaiting++
	g.job.RemindLocked(progress.Soon)
	g.advanceShrinkLocked()
	return call, nil
}

// deliverLocked takes what the members of g have decided on. It is nil if that leaves this rank out.
func (c *shrinkCall) deliverLocked(g, shrunk *Group) {
	j := g.job
	if shrunk == nil {
		c.err = fault.New(fault.ErrPeerGone, "the other ranks of %s could not reach this one, and have gone on without it", g.Name())
		return
	}
	if c.err == nil && j.GroupCountLocked() > MaxGroups {
		c.err = j.tooManyGroups()
	}
	if c.err != nil {
		shrunk.failShrinkLocked(c.err)
		return
	}
	c.shrunk = shrunk
	// The program has now dealt with these departures, and with whatever failed by them.
	for _, p := range g.Members {
		if shrunk.rankOf(p) == engine.NoRank {
			p.Excused = true
			j.Unreported.Remove(p.Identity)
		}
	}
	j.hasShrunk = true
}

// FailShrink is for a group from Shrink whose communicator could not be finished. If that is for
// want of a member, or because one has finished and since broken it, others may have returned the
// group, so this rank must too: it is left broken, and the result is nil. Otherwise Shrink fails on all.
func (g *Group) FailShrink(cause error) error {
	j := g.job
	j.Lock()
	defer j.Unlock()
	j.PollLocked() // an earlier cause is the one that stands
	defer j.HandOverLocked()
	switch {
	case g.Err == nil && !errors.Is(cause, fault.ErrPeerGone):
		g.failShrinkLocked(cause)
		return cause
	case g.Closed.Load() || j.aborted != nil || errors.Is(g.Err, errShrinkFailed):
		err := g.Err
		g.closeLocked()
		return err
	}
	g.BreakLocked(cause)
	return nil
}

func (g *Group) failShrinkLocked(cause error) {
	g.BreakLocked(fault.New(errShrinkFailed, "Shrink failed on %s: %v", g.NameOf(g.Rank()), cause))
	g.closeLocked()
}

// starveShrinkLocked fails a call that needs a link to p.
func (g *Group) starveShrinkLocked(p *engine.Peer, err error) {
	if a := g.shrinks.current(); a != nil && a.contacts[g.rankOf(p)] {
		a.call.err = cmp.Or(a.call.err, err)
		g.job.BroadcastLocked()
	}
}

// closeShrinksLocked is for a group that is closing. Its members count this rank as absent.
func (g *Group) closeShrinksLocked() {
	if a := g.shrinks.current(); a != nil {
		a.call.err = g.ClosedError()
		a.endLocked()
	}
	g.shrinks.agreements = nil
}
