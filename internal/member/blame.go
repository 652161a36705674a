package member

import (
	"errors"
	"strings"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A Suspicion is an error that points at a member without blaming it for the job's failure.
type Suspicion interface {
	error
	Suspect() int
}

// Parties is for an error on its way to the user. It returns this rank, and the
// member at fault or else peer. The group may be nil.
func Parties(group *engine.Group, err error, peer int) (rank, atFault int) {
	g := Of(group)
	if g == nil {
		return engine.NoRank, engine.NoRank
	}
	j := g.job
	// A loss may follow from this rank's own leaving, so it excuses no bad exit.
	if culprit := fault.BlamedIn(j.Config.Job, err); culprit != fault.Nobody && j.hooks.OnBlame != nil && !errors.Is(err, fault.ErrLoss) {
		j.blaming.Do(func() { j.hooks.OnBlame(culprit) })
	}
	if errors.Is(err, fault.ErrPeerGone) || errors.Is(err, fault.ErrMismatch) {
		g.noteReturned(err)
	}
	if member := g.Blamed(err); member != engine.NoRank {
		peer = member
	} else if s, ok := errors.AsType[Suspicion](err); ok {
		peer = s.Suspect()
	}
	// An abort may have such an error as its cause.
	if peer == engine.AnySource || errors.Is(err, errAllGone) && !errors.Is(err, fault.ErrAborted) {
		peer = engine.NoRank
	}
	return g.Rank(), peer
}

// noteReturned takes from the engine's Unreported what a call's error tells the program.
func (g *Group) noteReturned(err error) {
	j := g.job
	j.Lock()
	defer j.Unlock()
	if errors.Is(err, fault.ErrMismatch) && g.cause != nil {
		j.Unreported.Remove(g)
	}
	// A broken group may tell of a death before this rank has seen it.
	if member := g.Blamed(err); member != engine.NoRank && errors.Is(err, fault.ErrPeerGone) && !errors.Is(err, fault.ErrLoss) {
		if p := g.Members[member]; p.Fate != link.Present || errors.Is(err, fault.ErrAborted) {
			p.Excused = true
			j.Unreported.Remove(p.Identity)
		}
	}
}

// isKnownLocked reports whether a request's failure only follows from a departure that a call has returned, or from a Shrink.
func (j *job) isKnownLocked(err error) bool {
	if j.hasShrunk && errors.Is(err, errRevoked) {
		return true
	}
	gone := j.world.Blamed(err)
	return gone != engine.NoRank && errors.Is(err, fault.ErrPeerGone) && !errors.Is(err, fault.ErrLoss) && j.world.Members[gone].Excused
}

// Expend is for a caller that copes with the death of any member. Close will not report
// that one went before it had a message that was sent before the call of end.
func (g *Group) Expend() (end func()) {
	change := func(by int) {
		g.job.Lock()
		defer g.job.Unlock()
		for _, p := range g.Members {
			g.job.recordOf(p).expendable += by
			p.Excused = true
		}
	}
	change(1)
	return func() { change(-1) }
}

// An agreedFailure is one rank's failure, which a collective has handed to all its members.
type agreedFailure struct {
	err   error // as this rank's program got it
	owner int   // the rank of the world that failed, or fault.Nobody
	cause string
}

// NoteAgreed records that every member has got an error like err, which no other
// error equals, because one of them failed. Cause is err's text without that member's rank.
func (g *Group) NoteAgreed(err error, member int, cause string) {
	g.job.agreed.Store(&agreedFailure{err, g.WorldRank(member), cause})
}

// OwnerOf takes the error that a rank's program has ended with. If that holds the latest
// agreed failure, it says which rank of the world failed, and gives the text without that rank.
//
// Where the owner has ended with the same text, a report can give one account under its
// name. Nobody speaks for an owner that has not: it may have something else to say.
func (g *Group) OwnerOf(err error) (owner int, text string, ok bool) {
	agreed := g.job.agreed.Load()
	if agreed == nil || agreed.owner == fault.Nobody || !errors.Is(err, agreed.err) {
		return fault.Nobody, "", false
	}
	return agreed.owner, strings.Replace(err.Error(), agreed.err.Error(), agreed.cause, 1), true
}
