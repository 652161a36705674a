package comm

import (
	"strings"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/member"
)

// The kinds of error, for [errors.Is]. An error may be of more than one: a
// communicator broken by a mismatch gives both ErrAborted and ErrMismatch.
var (
	// ErrAborted means that the job was aborted, or that a collective which
	// failed or was cancelled on some rank has broken the communicator.
	ErrAborted = fault.ErrAborted
	// ErrPeerGone means that the call needs a rank that has left or died.
	ErrPeerGone = fault.ErrPeerGone
	// ErrMismatch means that a message is of another type than its receive, or
	// that ranks made different collective calls.
	ErrMismatch = fault.ErrMismatch
	// ErrTruncated means that a message is longer than its receive's buffer.
	ErrTruncated = fault.ErrTruncated
	// ErrInvalid means that the call's own arguments are wrong.
	ErrInvalid = fault.ErrInvalid
	// ErrClosed means that the communicator has been closed on this rank.
	ErrClosed = fault.ErrClosed
)

// An OpError is the error of a call on a communicator, in this package or one built on it.
type OpError struct {
	Op   string // as in "comm.Recv" or "coll.Allreduce"
	Rank int    // the caller's
	Peer int    // the rank at fault, or else the one the call was with, or else NoRank
	Err  error
}

func (e *OpError) Error() string { return e.Op + ": " + e.Err.Error() }

func (e *OpError) Unwrap() error { return e.Err }

func (c *Comm) wrap(name string, peer int, err error) error {
	if err == nil {
		return nil
	}
	return opError(c.messages(), name, peer, err)
}

// opError takes a name without a package to be one of this package's.
func opError(g *engine.Group, name string, peer int, err error) *OpError {
	rank, peer := member.Parties(g, err, peer)
	if !strings.Contains(name, ".") {
		name = "comm." + name
	}
	return &OpError{Op: name, Rank: rank, Peer: peer, Err: err}
}
