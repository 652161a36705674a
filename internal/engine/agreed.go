package engine

import (
	"errors"
	"strings"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// An agreedFailure is one rank's failure, which a collective has handed to all its members.
type agreedFailure struct {
	err   error // as this rank's program got it
	owner int   // the rank of the world that failed, or fault.Nobody
	cause string
}

// NoteAgreed records that every member has got an error like err, which no other
// error equals, because one of them failed. Cause is err's text without that member's rank.
func (g *Group) NoteAgreed(err error, member int, cause string) {
	e := g.engine
	e.news.agreed.Store(&agreedFailure{err, e.worldRank(g.members[member]), cause})
}

// OwnerOf takes the error that a rank's program has ended with. If that only passes on
// the latest agreed failure, it says which rank of the world failed, and how. A report
// can then give one account, under that rank's name, and not one from each rank.
func (g *Group) OwnerOf(err error) (owner int, cause string, ok bool) {
	agreed := g.engine.news.agreed.Load()
	if agreed == nil || agreed.owner == fault.Nobody || !errors.Is(err, agreed.err) {
		return fault.Nobody, "", false
	}
	// What it is wrapped in may stay, but an error joined to it is this rank's own.
	wrapping, last := strings.CutSuffix(err.Error(), agreed.err.Error())
	if !last || strings.Contains(wrapping, "\n") {
		return fault.Nobody, "", false
	}
	return agreed.owner, wrapping + agreed.cause, true
}
