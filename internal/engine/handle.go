package engine

import (
	"context"
	"math"
	"runtime"
	"sync"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// A Handle stands for a started send, receive, access, Task or Errand. It is live until
// its result has been reported; after that the request may belong to another call.
type Handle handleFields

// handleFields are four words, the most that the compiler keeps in registers.
type handleFields = struct {
	group      *Group
	request    *request
	generation uint64
	origin     Origin
}

// An Origin is the call that started a request, for its errors. A TaskError has its own name.
type Origin struct {
	Peer    int32
	Starter Starter
}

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

// OriginOf keeps as much of a wrong peer as fits.
func OriginOf(peer int, starter Starter) Origin {
	return Origin{int32(min(max(peer, math.MinInt32), math.MaxInt32)), starter}
}

// Name is the call as the user knows it.
func (o Origin) Name() string { return o.Starter.String() }

func (h Handle) Origin() Origin { return h.origin }

// Group is the communicator that h was started on, or nil for the zero Handle.
func (h Handle) Group() *Group { return h.group }

// Stray returns a handle of no group, which only holds an error for TakeStray.
func Stray(err error) Handle {
	return Handle{request: &request{requestFields: requestFields{err: err}}}
}

var strays sync.Mutex

// TakeStray returns the error of a handle from Stray, once.
func (h Handle) TakeStray() (err error) {
	if h.group == nil && h.request != nil {
		strays.Lock()
		defer strays.Unlock()
		err, h.request.err = h.request.err, nil
	}
	return err
}

var errSpent = fault.New(fault.ErrInvalid, "the request is zero, or its result has already been reported")

func (h Handle) liveLocked() bool {
	return h.group != nil && h.request.generation == h.generation && !h.request.awaited
}

// startLocked has r, which is not done, make progress with no call waiting for it.
func (e *Engine) startLocked(r *request) {
	d := &e.duty
	r.started, d.started = true, true
	d.pending++
	if r.state != posted || len(r.buf) > e.self.eagerLimit {
		r.bulky = true
		d.bulky++
	} else if d.ticking {
		return
	}
	e.startTickingLocked(r.bulky)
}

func (g *Group) handleLocked(r *request, origin Origin) Handle {
	if r.state != done {
		g.engine.startLocked(r)
	} else if r.err != nil {
		g.engine.noteFailedLocked(r)
	}
	return Handle{g, r, r.generation, origin}
}

// endedLocked returns a request that is already done.
func (g *Group) endedLocked(status Status, err error) *request {
	r := g.engine.newRequestLocked(g)
	r.state, r.status, r.err = done, status, err
	r.want = pattern{NoRank, AnyTag}
	return r
}

// Failed returns a request whose result is err.
func (g *Group) Failed(origin Origin, err error) Handle {
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	return g.handleLocked(g.endedLocked(Status{}, err), origin)
}

// Isend starts a send. It takes a Buffer's fields one by one, so that they stay in registers.
func (g *Group) Isend(data []byte, count int, elements *datatype.Info, to, tag int) Handle {
	e := g.engine
	e.mu.Lock()
	if !e.observed && g.sendInPlaceLocked(data, count, elements, to, tag, false) {
		r := g.receiptLocked(tag, count)
		generation := r.generation
		e.mu.Unlock()
		return Handle{g, r, generation, Origin{Peer: int32(to)}}
	}
	e.mu.Unlock()
	return g.isend(&Buffer{Bytes: data, Count: count, Type: elements}, ByIsend, to, tag)
}

// Issend starts a send that is done only once a receive has matched it.
func (g *Group) Issend(data []byte, count int, elements *datatype.Info, to, tag int) Handle {
	return g.isend(&Buffer{Bytes: data, Count: count, Type: elements, Synchronous: true}, ByIssend, to, tag)
}

func (g *Group) isend(b *Buffer, starter Starter, to, tag int) Handle {
	e, origin := g.engine, OriginOf(to, starter)
	if err := g.checkSend(to, tag); err != nil {
		return g.Failed(origin, err)
	}
	if e.config.Recorder != nil {
		defer g.record(e.clock(), origin.Name(), to, tag, len(b.Bytes))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if to == NoRank {
		return g.handleLocked(g.endedLocked(noMessage, g.err), origin)
	}
	check := e.checkSendBuffer(b)
	r, err := g.startSendLocked(nil, b, to, tag, false)
	if r == nil {
		r = g.endedLocked(Status{Source: g.rank, Tag: tag, Count: b.Count}, err)
	}
	r.check = check
	return g.handleLocked(r, origin)
}

// Irecv starts a receive.
func (g *Group) Irecv(data []byte, count int, elements *datatype.Info, from, tag int) Handle {
	e := g.engine
	if e.observed || !g.isPattern(from, tag) {
		return g.irecv(&Buffer{Bytes: data, Count: count, Type: elements}, from, tag)
	}
	e.mu.Lock()
	r := e.newRequestLocked(g)
	r.describe(data, count, elements, from, tag)
	g.postLocked(r)
	h := g.handleLocked(r, Origin{int32(from), ByIrecv})
	e.mu.Unlock()
	return h
}

func (g *Group) irecv(b *Buffer, from, tag int) Handle {
	e, origin := g.engine, OriginOf(from, ByIrecv)
	if err := g.checkReceive(from, tag); err != nil {
		return g.Failed(origin, err)
	}
	if e.config.Recorder != nil {
		defer g.record(e.clock(), origin.Name(), from, tag, len(b.Bytes))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if from == NoRank {
		return g.handleLocked(g.endedLocked(noMessage, g.err), origin)
	}
	check := e.checkReceiveBuffer(b)
	r := g.startReceiveLocked(nil, b, nil, from, tag)
	r.check = check
	return g.handleLocked(r, origin)
}

// An Outcome says how far a wait on a handle got.
type Outcome uint8

const (
	Spent    Outcome = iota // it was not live
	Pending                 // it still is
	Finished                // the status and the error are its result
)

// Wait waits for h's result, or until ctx ends.
func (h Handle) Wait(ctx context.Context, name string) (Status, Outcome, error) {
	if h.group == nil {
		return Status{}, Spent, errSpent
	}
	e, r := h.group.engine, h.request
	start := e.clock()
	e.mu.Lock()
	if len(e.output.bursts) > 0 { // spares the call
		e.endBurstsLocked()
	}
	if !h.liveLocked() {
		e.mu.Unlock()
		return Status{}, Spent, errSpent
	}
	if r.errand != nil && !e.observed && r.errand.isLoneAndEarly() {
		return r.errand.waitEarlyAndUnlock(ctx)
	}
	want, outcome := r.want, Pending
	var status Status
	var err error
	if r.state != done {
		r.awaited = true
		switch {
		case r.errand != nil:
			e.mayExitLocked(func() { err = r.errand.agenda.awaitLocked(ctx, r) })
		case r.task != nil:
			err = r.task.awaitLocked(ctx, name)
		default:
			err = e.awaitLocked(ctx, name, r)
		}
		r.awaited = false
	}
	if err == nil {
		outcome = Finished
		status, err = e.reportLocked(r)
	}
	e.mu.Unlock()
	if e.config.Recorder != nil {
		h.group.record(start, name, int(want.source), int(want.tag), 0)
	}
	return status, outcome, err
}

// maxReap keeps a long WaitAll from holding up other goroutines.
const maxReap = 128

// Reap is Wait for as many handles from the front as are live and succeed at
// once, or promptly, and takes the lock only once. It returns how many that is.
func Reap[H ~handleFields](handles []H) int {
	if len(handles) == 0 || Handle(handles[0]).group == nil {
		return 0
	}
	e := Handle(handles[0]).group.engine
	if e.observed {
		return 0
	}
	e.mu.Lock()
	if len(e.output.bursts) > 0 { // spares the call
		e.endBurstsLocked()
	}
	n := 0
	for ; n < min(len(handles), maxReap); n++ {
		h := Handle(handles[n])
		r := h.request
		if h.group == nil || h.group.engine != e || r.generation != h.generation {
			break
		}
		if r.receipt {
			e.receipts.keep(r)
			continue
		}
		if r.awaited || r.task != nil || r.state != done && !e.awaitPromptLocked(r) || r.err != nil {
			break
		}
		r.requestFields = requestFields{}
		e.spare.keep(r)
	}
	e.mu.Unlock()
	return n
}

// Test is Wait without the waiting.
func (h Handle) Test() (Status, Outcome, error) {
	if h.group == nil {
		return Status{}, Spent, errSpent
	}
	e, r := h.group.engine, h.request
	e.mu.Lock()
	e.endBurstsLocked()
	if h.liveLocked() && r.errand != nil {
		e.mayExitLocked(func() { r.errand.agenda.urgeLocked(true) })
	}
	if h.liveLocked() && r.state != done {
		e.glanceLocked()
	}
	if !h.liveLocked() {
		e.mu.Unlock()
		return Status{}, Spent, errSpent
	}
	if r.state != done || r.isDesertedLocked() {
		if r.task != nil {
			r.task.testedLocked()
		}
		running := r.errand != nil && r.errand.agenda.summoned
		h.group.notYetAndUnlock(int(r.want.source))
		if running { // the runner may need this thread, or this CPU
			runtime.Gosched()
			e.yield()
		}
		return Status{}, Pending, nil
	}
	status, err := e.reportLocked(r)
	e.mu.Unlock()
	return status, Finished, err
}

// Cancel withdraws h if it has matched nothing.
func (h Handle) Cancel() {
	if h.group == nil {
		return
	}
	e := h.group.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if h.request.generation == h.generation {
		e.cancelLocked(h.request, context.Canceled)
	}
}
