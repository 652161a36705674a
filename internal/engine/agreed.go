package engine

import (
	"cmp"
	"errors"
	"time"
)

// An Agreed is one member's failure, which a collective has handed to them all.
type Agreed struct {
	Owner int   // the member that failed
	Err   error // what this rank's program was given
	Cause error // if not nil, the owner's own error, to which Err adds only the owner's rank
}

// ownerGrace is how long a rank gives the owner of an agreed failure to end the job with it.
const ownerGrace = 500 * time.Millisecond

// NoteAgreed keeps the rank's latest agreed failure for Account.
func (g *Group) NoteAgreed(a Agreed) {
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	e.news.agreed, e.news.ownsAgreed = a, a.Owner == g.rank
}

// Account returns what to report of the error that a rank's program has ended with.
//
// An agreed failure is for its owner to report, or the user would read it once for
// each rank. So the others wait for the owner to abort the job, and return the abort.
// If none comes, the owner has dealt with its failure, and err stands.
func (g *Group) Account(err error) error {
	e := g.engine
	e.mu.Lock()
	agreed, owns, ended := e.news.agreed, e.news.ownsAgreed, e.world.contextLocked().Done()
	e.mu.Unlock()
	switch {
	case !errors.Is(err, agreed.Err):
		return err
	case owns && err == agreed.Err:
		return cmp.Or(agreed.Cause, err)
	case owns:
		return err
	}
	select {
	case <-ended:
	case <-time.After(ownerGrace):
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pollLocked()
	return cmp.Or(e.news.aborted, err)
}
