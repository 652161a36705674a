// Package fault holds the kinds of error that users test for, and records which
// rank an error follows from.
package fault

import (
	"errors"
	"fmt"
)

// The kinds of error. Package comm documents them.
var (
	ErrAborted   = errors.New("aborted")
	ErrPeerGone  = errors.New("peer is gone")
	ErrMismatch  = errors.New("ranks disagree")
	ErrTruncated = errors.New("buffer too short")
	ErrInvalid   = errors.New("invalid call")
	ErrClosed    = errors.New("communicator is closed")
)

// ErrLostWithRank marks the error of closing the world after a rank has died with messages unread.
var ErrLostWithRank = errors.New("messages were lost with a rank")

// ErrNoItem marks the error of loading an item that a checkpoint lacks.
var ErrNoItem error = New(ErrMismatch, "the checkpoint has no such item")

// ErrNilComm is the error of any call on a nil communicator.
var ErrNilComm error = New(ErrInvalid, "the communicator is nil")

// A Culprit is the rank whose abort, death or leaving an error follows from.
type Culprit struct {
	Job  uint64
	Rank int // in that job's world
}

// An Error has a text of its own, and [errors.Is] finds each of its kinds.
type Error struct {
	text    string
	kinds   []error
	culprit *Culprit
}

// New returns an error of one kind. The kind's own text is not part of the error's.
func New(kind error, format string, args ...any) *Error {
	return &Error{text: fmt.Sprintf(format, args...), kinds: []error{kind}}
}

func (e *Error) Error() string   { return e.text }
func (e *Error) Unwrap() []error { return e.kinds }

// Also adds a kind, and returns e.
func (e *Error) Also(kind error) *Error {
	e.kinds = append(e.kinds, kind)
	return e
}

// Blaming sets the culprit, which may be nil, and returns e.
func (e *Error) Blaming(culprit *Culprit) *Error {
	e.culprit = culprit
	return e
}

// Amplified is err, of the same kinds and culprit, with more text at its end.
func Amplified(err error, format string, args ...any) *Error {
	return New(err, "%v%s", err, fmt.Sprintf(format, args...)).Blaming(Blamed(err))
}

// Blamed returns the rank that err follows from, or nil.
func Blamed(err error) *Culprit {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.culprit
	}
	return nil
}

// Nobody stands where a rank of the world is wanted and there is none.
const Nobody = -1

// BlamedIn returns the rank of that job's world that err follows from, or Nobody.
func BlamedIn(job uint64, err error) int {
	if c := Blamed(err); c != nil && c.Job == job {
		return c.Rank
	}
	return Nobody
}
