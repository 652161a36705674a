package engine

import (
	"context"
	"runtime"
	"sync"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/guard"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Handle stands for a started request. It is live until its result has been
// reported; after that the request may belong to another call.
type Handle handleFields

// handleFields are four words, the most that the compiler keeps in registers.
type handleFields = struct {
	group      *Group
	request    *Request
	generation uint64
	origin     Origin
}

// An Origin is the call that started a request and its peer, for its errors. An OpError has its own name.
type Origin int64

// OriginOf keeps as much of a wrong peer as fits.
func OriginOf(peer int, starter Starter) Origin { return Origin(peer)<<8 | Origin(starter) }

func (o Origin) Peer() int        { return int(o >> 8) }
func (o Origin) Starter() Starter { return Starter(o) }

// An OpError is the result of an Op that has failed.
type OpError struct {
	Name string // of the call that started it, with its package
	Err  error
}

func (e *OpError) Error() string { return e.Name + ": " + e.Err.Error() }
func (e *OpError) Unwrap() error { return e.Err }

// A Starter is a call that starts requests.
type Starter uint8

// starterNames is written only while packages are initialised.
var starterNames = []string{"Isend", "Irecv", "Issend"}

const (
	ByIsend Starter = iota
	ByIrecv
	ByIssend
)

// DeclareStarter is for a package-level variable. The name includes the package.
func DeclareStarter(name string) Starter {
	starterNames = append(starterNames, name)
	return Starter(len(starterNames) - 1)
}

// String is the call as the user knows it.
func (s Starter) String() string { return starterNames[s] }

func (h Handle) Origin() Origin { return h.origin }

// Group is the communicator that h was started on, or nil for the zero Handle.
func (h Handle) Group() *Group { return h.group }

// Stray returns a handle of no group, which only holds an error for TakeStray.
func Stray(err error) Handle { return Handle{request: &Request{err: err}} }

var strays sync.Mutex

// TakeStray returns the error of a handle from Stray, once.
func (h Handle) TakeStray() error {
	if h.group == nil && h.request != nil {
		return h.request.takeStray()
	}
	return nil
}

func (r *Request) takeStray() (err error) {
	strays.Lock()
	defer strays.Unlock()
	err, r.err = r.err, nil
	return err
}

// HandleLocked starts r, and returns its handle. The guard may be nil.
func (r *Request) HandleLocked(origin Origin, guard *guard.Guard) Handle {
	if r.state != done || r.err != nil {
		r.StartLocked()
	}
	if sys.Race && guard != nil {
		put(&r.group.Engine.guards, r, guard)
	}
	return Handle{r.group, r, r.generation, origin}
}

// RequestLocked returns h's, or nil once its result has been reported.
func (h Handle) RequestLocked() *Request {
	if h.request.generation != h.generation {
		return nil
	}
	return h.request
}

// Ended returns a request whose result is err. The guard may be nil.
func (g *Group) Ended(origin Origin, guard *guard.Guard, err error) Handle {
	g.Engine.Lock()
	defer g.Engine.Unlock()
	return g.EndedLocked(err).HandleLocked(origin, guard)
}

// Guard returns the buffers that a started request must use in place of the program's, and their guard or nil.
func (g *Group) Guard(dst, src []byte) (_ *guard.Guard, _, _ []byte) {
	if e := g.Engine; sys.Race && e.Config.CheckBuffers {
		guard := guard.New(dst, src, e.left)
		return guard, guard.Dst, guard.Src
	}
	return nil, dst, src
}

func (e *Engine) endGuardLocked(r *Request) {
	if guard := e.guards[r]; guard != nil {
		size := len(guard.Dst)
		if r.err != nil {
			size = 0
		} else if r.role == receiveRole {
			size = len(r.data)
		}
		guard.End(size)
		delete(e.guards, r)
	}
}

// Isend starts a send.
func (g *Group) Isend(m *Message, starter Starter) Handle {
	e := g.Engine
	start := e.Clock()
	guard, _, _ := g.Guard(nil, m.Data)
	e.Lock()
	r := g.SendLocked(m, link.InBurst)
	if r == nil {
		r = g.newRequestLocked(sendRole, m.Peer, m.Tag)
		r.state, r.count = done, m.Count
	}
	h := r.HandleLocked(OriginOf(m.Peer, starter), guard)
	if e.Unlock(); start != 0 {
		g.Record(start, starter.String(), m.Peer, m.Tag, len(m.Data), Status{})
	}
	return h
}

// Irecv starts a receive.
func (g *Group) Irecv(m *Message) Handle {
	e := g.Engine
	start := e.Clock()
	var guard *guard.Guard
	if sys.Race && m.Peer != NoRank {
		guard, m.Data, _ = g.Guard(m.Data, nil)
	}
	e.Lock()
	h := g.ReceiveLocked(m).HandleLocked(OriginOf(m.Peer, ByIrecv), guard)
	if e.Unlock(); start != 0 {
		g.Record(start, ByIrecv.String(), m.Peer, m.Tag, len(m.Data), Status{})
	}
	return h
}

// An Outcome says how far a wait on a handle got.
type Outcome uint8

const (
	Spent    Outcome = iota // it was not live
	Pending                 // it still is
	Finished                // the status and the error are its result
)

var errSpent = fault.New(fault.ErrInvalid, "the request is zero, or its result has already been reported")

func (h Handle) liveLocked() bool {
	return h.group != nil && h.request.generation == h.generation && !h.request.awaited
}

// reportLocked is FinishLocked for the request of a handle. For an Op it may let go of the lock.
func (r *Request) reportLocked() (Status, error) {
	if op := r.op(); op != nil {
		r.awaited = true
		r.err = op.ReportLocked(r.err)
	}
	return r.FinishLocked()
}

// Wait waits for h's result, or until ctx ends.
func (h Handle) Wait(ctx context.Context, name string) (status Status, outcome Outcome, err error) {
	if h.group == nil {
		return Status{}, Spent, errSpent
	}
	e := h.group.Engine
	if start := e.Clock(); start != 0 {
		defer func(key [2]int) {
			if outcome != Spent {
				h.group.Record(start, name, key[0], key[1], 0, status)
			}
		}(h.key())
	}
	e.Lock()
	defer e.Unlock() // an Op may run the program's code, which may end the goroutine
	e.Network.EndBursts()
	return h.waitLocked(ctx, name)
}

// key is the peer and the tag of h's request.
func (h Handle) key() [2]int {
	h.group.Engine.Lock()
	defer h.group.Engine.Unlock()
	return [2]int{h.request.Peer(), int(h.request.entry.Key.Tag)}
}

func (h Handle) waitLocked(ctx context.Context, name string) (Status, Outcome, error) {
	r := h.request
	if !h.liveLocked() {
		return Status{}, Spent, errSpent
	}
	if r.state != done {
		var err error
		if r.awaited = true; r.op() != nil {
			err = r.op().WaitLocked(ctx, r, name)
		} else {
			err = r.WaitLocked(ctx, name)
		}
		if r.awaited = false; err != nil {
			return Status{}, Pending, err
		}
	}
	status, err := r.reportLocked()
	return status, Finished, err
}

// Test is Wait without the waiting.
func (h Handle) Test() (Status, Outcome, error) {
	if h.group == nil {
		return Status{}, Spent, errSpent
	}
	status, outcome, elsewhere, err := h.test()
	if e := h.group.Engine; outcome == Pending && (elsewhere || e.Config.Crowded) {
		if elsewhere { // that goroutine may need this thread, or this CPU
			runtime.Gosched()
		}
		e.Yield()
	}
	return status, outcome, err
}

func (h Handle) test() (_ Status, _ Outcome, elsewhere bool, _ error) {
	e, r := h.group.Engine, h.request
	e.Lock()
	defer e.Unlock()
	if e.Network.EndBursts(); h.liveLocked() && r.state != done && r.op() != nil {
		elsewhere, _ = r.op().UrgeLocked(context.Background(), true)
	}
	if h.liveLocked() && r.state != done {
		e.GlanceLocked()
	}
	if !h.liveLocked() {
		return Status{}, Spent, false, errSpent
	}
	if r.state != done || r.isDesertedLocked() {
		h.group.Roster.WatchLocked(r.Peer())
		return Status{}, Pending, elsewhere, nil
	}
	status, err := r.reportLocked()
	return status, Finished, false, err
}

// Cancel withdraws h if it has matched nothing.
func (h Handle) Cancel() {
	if h.group == nil {
		return
	}
	e := h.group.Engine
	e.Lock()
	defer e.Unlock()
	if r := h.RequestLocked(); r != nil {
		e.cancelLocked(r, errCancelled)
	}
}
