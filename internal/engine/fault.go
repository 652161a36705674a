package engine

import (
	"errors"
	"fmt"
	"strings"

	faults "github.com/shmcomm/shmcomm/internal/fault"
)

// Package comm documents these.
var (
	ErrAborted   = faults.ErrAborted
	ErrPeerGone  = faults.ErrPeerGone
	ErrMismatch  = faults.ErrMismatch
	ErrTruncated = faults.ErrTruncated
	ErrInvalid   = faults.ErrInvalid
	ErrClosed    = faults.ErrClosed
)

// A fault is an error with its own text that is also each of its kinds.
type fault struct {
	text  string
	kinds []error
	blame *peer // whose abort, death or leaving it follows from, if anyone's
}

func (f *fault) Error() string   { return f.text }
func (f *fault) Unwrap() []error { return f.kinds }

func faultf(kind error, format string, args ...any) *fault {
	return &fault{text: fmt.Sprintf(format, args...), kinds: []error{kind}}
}

// Errorf returns an error with that text alone, for which errors.Is finds kind.
func Errorf(kind error, format string, args ...any) error { return faultf(kind, format, args...) }

func (f *fault) blaming(p *peer) *fault {
	f.blame = p
	return f
}

func blamed(err error) *peer {
	if f, ok := errors.AsType[*fault](err); ok {
		return f.blame
	}
	return nil
}

// Blame returns the rank, in that job, whose abort, death or leaving err
// follows from, or faults.Nobody.
func Blame(err error, job uint64) int {
	if p := blamed(err); p != nil && p.identity.Job == job {
		return p.identity.Rank
	}
	return faults.Nobody
}

// JobID identifies the job that this rank belongs to.
func (g *Group) JobID() uint64 { return g.engine.config.Job }

// ErrNilGroup is the error of any call on a nil communicator.
var ErrNilGroup error = faultf(ErrInvalid, "the communicator is nil")

// Parties is for an error on its way to the user. It returns this rank, and the
// member at fault or else peer. G may be nil.
func (g *Group) Parties(err error, peer int) (rank, atFault int) {
	if g == nil {
		return NoRank, NoRank
	}
	if e := g.engine; e.config.OnBlame != nil && e.worldRank(blamed(err)) != faults.Nobody && !errors.Is(err, errLoss) {
		e.blaming.Do(func() { e.config.OnBlame(e.worldRank(blamed(err))) })
	}
	if member := g.rankOf(blamed(err)); member != NoRank {
		peer = member
	}
	if peer == AnySource {
		peer = NoRank
	}
	return g.rank, peer
}

// worldRank needs no lock.
func (e *Engine) worldRank(p *peer) int {
	if p == nil || p.identity.Job != e.config.Job {
		return faults.Nobody
	}
	return p.identity.Rank
}

// faultClass is the kind of error that broke a communicator, on the wire.
type faultClass int32

// classKinds gives each class its kind; class 0 is any other error.
var classKinds = []error{ErrAborted, ErrMismatch, ErrPeerGone}

func classOf(err error) faultClass {
	for class := len(classKinds) - 1; class > 0; class-- {
		if errors.Is(err, classKinds[class]) {
			return faultClass(class)
		}
	}
	return 0
}

// noteText is as much of err as other ranks are told.
func noteText(err error) []byte {
	text := err.Error()
	return []byte(strings.ToValidUTF8(text[:min(len(text), maxNoteText)], ""))
}
