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

// OwnerOf takes the error that a rank's program has ended with. If that holds the latest
// agreed failure, it says which rank of the world failed, and gives the text without that rank.
//
// Where the owner has ended with the same text, a report can give one account under its
// name. Nobody speaks for an owner that has not: it may have something else to say.
func (g *Group) OwnerOf(err error) (owner int, text string, ok bool) {
	agreed := g.engine.news.agreed.Load()
	if agreed == nil || agreed.owner == fault.Nobody || !errors.Is(err, agreed.err) {
		return fault.Nobody, "", false
	}
	return agreed.owner, strings.Replace(err.Error(), agreed.err.Error(), agreed.cause, 1), true
}
