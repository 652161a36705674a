package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/match"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Message is the arguments of a send or a receive.
type Message struct {
	Data      []byte // storing it in a request keeps it on the heap, where it does not move while peers hold its address
	Count     int
	Type      *datatype.Info // nil in a collective
	Peer, Tag int
	Extra     *Extra // may be nil

	Nil         bool // Data is a nil slice, as against an empty one
	Synchronous bool // the send is done only once it has matched
}

// Extra is what few requests have. Allocate, Pack and Unpack must not call the engine.
type Extra struct {
	// Call makes a message part of a collective.
	Call *frame.Signature
	// Allocate makes a receive's buffer once the size is known, on any goroutine.
	Allocate func(size int) []byte
	// Pack and Unpack move data that lies scattered, under the lock. The message's Data is
	// then only room, which goes unused if they can work in a lane.
	Pack, Unpack func(message []byte)
	// Done is told of the result, under the lock.
	Done func(error)
	// Op is set in a request that another package carries out.
	Op Op
}

func (x *Extra) traffic() frame.Traffic {
	if x != nil && x.Call != nil {
		return frame.Collective
	}
	return frame.User
}

// A Request is one send, receive, probe or Op. It is recycled once its result has been reported.
type Request struct {
	// The key is the peer and the tag: as asked for, and once a receive is done, as matched.
	entry    match.Receive[Request]
	event    progress.Event
	group    *Group
	data     []byte // once a receive is done, as long as its message
	count    int    // likewise
	elements *datatype.Info
	extra    *Extra
	transfer *transfer // while it is moving
	err      error
	next     *Request // among the spares

	generation uint64 // changes when it is recycled
	flags
}

// flags start from zero in every request.
type flags struct {
	role     role
	traffic  frame.Traffic
	state    requestState
	way      Way              // of a receive that has matched, with nilSlice
	urgency  progress.Urgency // with which it counts in Engine.pending
	awaited  bool             // by a Wait, to which its result now belongs
	deserted bool             // see isDesertedLocked
	orphan   bool             // see ForgetLocked
	filed    bool             // in Engine.Unreported
}

type role uint8

const (
	opRole role = iota
	sendRole
	receiveRole
	probeRole
)

type requestState uint8

const (
	running requestState = iota // its transfer or its Op says more
	posted                      // among its queue's receives or probes
	done
)

const maxSpare = 1 << 17

func (g *Group) newRequestLocked(role role, peer, tag int) *Request {
	e := g.Engine
	r := e.spare
	if r == nil {
		r = new(Request)
		r.entry.Owner = r
	} else {
		e.spare, e.spares = r.next, e.spares-1
	}
	r.flags = flags{} // a literal would be built on the stack first, and reading it back stalls
	r.group, r.role, r.entry.Key = g, role, match.Key{Source: int32(peer), Tag: int32(tag)}
	return r
}

// EndedLocked returns a request that is already done.
func (g *Group) EndedLocked(err error) *Request {
	r := g.newRequestLocked(opRole, NoRank, AnyTag)
	r.state, r.err = done, err
	return r
}

func (r *Request) queue() *queue { return &r.group.queues[r.traffic] }

// These need the lock.

func (r *Request) Done() bool             { return r.state == done }
func (r *Request) Err() error             { return r.err }
func (r *Request) Peer() int              { return int(r.entry.Key.Source) }
func (r *Request) Event() *progress.Event { return &r.event }

// CompleteLocked ends a request that is in no queue.
func (r *Request) CompleteLocked(err error) {
	e := r.group.Engine
	r.state = done
	e.completions++
	e.pending[r.urgency]--
	if err != nil || r.extra != nil || r.event.Followed() {
		e.announceLocked(r, err)
	}
}

func (e *Engine) announceLocked(r *Request, err error) {
	r.event.Fire()
	if r.err = err; err != nil && r.traffic == frame.Collective {
		e.BroadcastLocked() // its collective may be waiting for another message
	} else if err != nil && r.urgency != progress.Never {
		r.NoteFailureLocked(err)
	}
	if r.extra != nil && r.extra.Done != nil {
		r.extra.Done(err)
	}
}

// harmless are the results of a request that the program may well have no use for.
var harmless = []error{fault.ErrPeerGone, fault.ErrClosed, fault.ErrAborted, errCancelled}

// NoteFailureLocked has the world's Close return err, unless that is harmless or r is reported first.
func (r *Request) NoteFailureLocked(err error) {
	if !slices.ContainsFunc(harmless, func(kind error) bool { return errors.Is(err, kind) }) {
		r.FileLocked(fmt.Errorf("a request failed, and was never waited for: %w", err))
	}
}

// FileLocked sets what the world's Close returns unless r is reported first. Err may be nil.
func (r *Request) FileLocked(err error) {
	unreported := &r.group.Engine.Unreported
	if r.filed {
		unreported.Remove(r)
	}
	if r.filed = err != nil; r.filed {
		unreported.Add(r, err)
	}
}

// StartLocked has r make progress with no call waiting for it.
func (r *Request) StartLocked() {
	e := r.group.Engine
	switch {
	case r.state == posted && len(r.data) <= e.Self.eagerLimit:
		r.urgency = progress.Later // it holds nobody up, since its message can wait in the lane
	case r.op() != nil: // that sees to itself
		return
	case r.state == done:
		r.NoteFailureLocked(r.err)
		return
	default:
		r.urgency = progress.Soon
	}
	e.pending[r.urgency]++
	e.RemindLocked(r.urgency)
}

// FinishLocked recycles a request that is done, and returns its result.
func (r *Request) FinishLocked() (Status, error) {
	e, status, err := r.group.Engine, r.status(), r.err
	if sys.Race {
		e.endGuardLocked(r)
	}
	if r.filed {
		r.FileLocked(nil)
	}
	if err != nil || r.extra != nil {
		r.extra, r.err = nil, nil
	}
	e.recycleLocked(r)
	return status, err
}

// isPlain reports whether r has succeeded, and needs only recycleLocked.
func (r *Request) isPlain() bool {
	return r.state == done && r.err == nil && r.extra == nil && !r.awaited && !sys.Race
}

func (e *Engine) recycleLocked(r *Request) {
	r.generation++
	if r.data = nil; e.spares < maxSpare {
		r.next, e.spare, e.spares = e.spare, r, e.spares+1
	}
}

// Status describes a message. It has four words, the most that the compiler keeps in registers.
type Status struct {
	Source, Tag, Count int
	detail             int // the size in bytes, then 4 bits for the Way
}

// A Way is how a message came to its receive.
type Way uint8

const (
	unmatched Way = iota
	Eagerly
	ByPipe
	BySingleCopy
	ByLink

	nilSlice Way = 8 // is added if it was sent with Message.Nil
)

func (w Way) String() string { return [...]string{"", "eager", "pipe", "single copy", "TCP"}[w] }

// noMessage is the status of a receive from NoRank.
var noMessage = Status{Source: NoRank, Tag: AnyTag}

func (r *Request) status() Status {
	key := r.entry.Key
	switch {
	case r.role == sendRole:
		return Status{Source: r.group.rank, Tag: int(key.Tag), Count: r.count}
	case r.way != unmatched:
		return Status{int(key.Source), int(key.Tag), r.count, len(r.data)<<4 | int(r.way)}
	case r.err == nil:
		return noMessage
	}
	return Status{}
}

// Matched reports whether a message was found.
func (s Status) Matched() bool { return s.detail != 0 }

// Nil reports whether it was sent with Message.Nil.
func (s Status) Nil() bool { return Way(s.detail)&nilSlice != 0 }

func (s Status) way() Way  { return Way(s.detail & 7) }
func (s Status) size() int { return s.detail >> 4 }
