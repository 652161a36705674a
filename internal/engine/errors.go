package engine

import (
	"errors"
	"math"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
)

// BadRank is the error for a rank that is not a member.
func (g *Group) BadRank(role string, rank int) error {
	return fault.New(fault.ErrInvalid, "%s %v is not a rank of %s, which has 0 to %d", role, spell(rank), g.name, len(g.members)-1)
}

func badTag(tag int) error {
	return fault.New(fault.ErrInvalid, "tag %v is not from 0 to %d", spell(tag), math.MaxInt32)
}

func spell(n int) any {
	switch n {
	case AnySource:
		return "AnySource"
	case AnyTag:
		return "AnyTag"
	case NoRank:
		return "NoRank"
	}
	return n
}

// blamed returns the member that err follows from, or NoRank. The lock may be held or not.
func (g *Group) blamed(err error) int {
	if culprit := fault.Blamed(err); culprit != nil {
		return g.find(link.Identity(*culprit))
	}
	return NoRank
}

// Parties is for an error on its way to the user. It returns this rank, and the
// member at fault or else peer. G may be nil.
func (g *Group) Parties(err error, peer int) (rank, atFault int) {
	if g == nil {
		return NoRank, NoRank
	}
	e := g.engine
	if culprit := fault.BlamedIn(e.config.Job, err); culprit != fault.Nobody && e.config.OnBlame != nil && !errors.Is(err, errLoss) {
		e.blaming.Do(func() { e.config.OnBlame(culprit) })
	}
	if errors.Is(err, fault.ErrPeerGone) || errors.Is(err, fault.ErrMismatch) {
		e.mu.Lock()
		g.noteReturnedLocked(err)
		e.mu.Unlock()
	}
	if member := g.blamed(err); member != NoRank {
		peer = member
	} else if late, ok := errors.AsType[*lateError](err); ok {
		peer = late.members[0]
	}
	if peer == AnySource {
		peer = NoRank
	}
	return g.rank, peer
}
