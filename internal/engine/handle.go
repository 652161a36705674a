package engine

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// A Handle stands for a started send or receive. It is live until its result
// has been reported; after that the request may belong to another call.
type Handle struct {
	group      *Group
	request    *request
	generation uint64
}

// Group is the communicator that h was started on, or nil for the zero Handle.
func (h Handle) Group() *Group { return h.group }

var errSpent = fault.New(fault.ErrInvalid, "the request is zero, or its result has already been reported")

func (h Handle) liveLocked() bool {
	return h.group != nil && h.request.generation == h.generation && !h.request.awaited
}

// startLocked has r make progress with no call waiting for it.
func (e *Engine) startLocked(r *request) {
	if r.state == done {
		return
	}
	r.started, r.bulky = true, r.state != posted || len(r.buf) > e.self.eagerLimit
	e.duty.pending++
	if r.bulky {
		e.duty.bulky++
	}
	e.startTickingLocked(r.bulky)
}

func (g *Group) handleLocked(r *request, check *bufferCheck) Handle {
	r.check = check
	g.engine.startLocked(r)
	return Handle{g, r, r.generation}
}

// endedLocked returns a request that is already done.
func (g *Group) endedLocked(status Status, err error) *request {
	r := g.engine.newRequestLocked(g)
	r.state, r.status, r.err = done, status, err
	r.want = pattern{NoRank, AnyTag}
	return r
}

// Failed returns a request whose result is err.
func (g *Group) Failed(err error) Handle {
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	return g.handleLocked(g.endedLocked(Status{}, err), nil)
}

// Isend starts a send.
func (g *Group) Isend(b *Buffer, to, tag int) Handle {
	if err := g.checkSend(to, tag); err != nil {
		return g.Failed(err)
	}
	e := g.engine
	if e.config.Recorder != nil {
		defer g.record(e.clock(), "Isend", to, tag, len(b.Bytes))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if to == NoRank {
		return g.handleLocked(g.endedLocked(noMessage, g.err), nil)
	}
	check := e.checkSendBuffer(b)
	r, err := g.startSendLocked(nil, b, to, tag)
	if r == nil {
		r = g.endedLocked(Status{Source: g.rank, Tag: tag, Count: b.Count}, err)
	}
	return g.handleLocked(r, check)
}

// Irecv starts a receive. It may change b.
func (g *Group) Irecv(b *Buffer, from, tag int) Handle {
	if err := g.checkReceive(from, tag); err != nil {
		return g.Failed(err)
	}
	e := g.engine
	if e.config.Recorder != nil {
		defer g.record(e.clock(), "Irecv", from, tag, len(b.Bytes))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if from == NoRank {
		return g.handleLocked(g.endedLocked(noMessage, g.err), nil)
	}
	check := e.checkReceiveBuffer(b)
	return g.handleLocked(g.startReceiveLocked(nil, b, nil, from, tag), check)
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
	var s Series
	defer s.End()
	return s.Wait(ctx, name, h)
}

// A Series is waits that follow each other, and so take the lock only once.
// Between the first and End, the caller must not call the engine otherwise.
type Series struct{ locked *Engine }

// End finishes the series. Another may then begin.
func (s *Series) End() {
	if s.locked != nil {
		s.locked.mu.Unlock()
		s.locked = nil
	}
}

// Wait is [Handle.Wait].
func (s *Series) Wait(ctx context.Context, name string, h Handle) (status Status, _ Outcome, _ error) {
	if h.group == nil {
		return Status{}, Spent, errSpent
	}
	e, r := h.group.engine, h.request
	if s.locked != e {
		s.End()
		e.mu.Lock()
		s.locked = e
	}
	if !h.liveLocked() {
		return Status{}, Spent, errSpent
	}
	if e.config.Recorder != nil {
		defer h.group.record(e.clock(), name, int(r.want.source), int(r.want.tag), 0)
		defer s.End()
	}
	if r.state != done {
		r.awaited = true
		err := e.awaitLocked(ctx, name, r)
		r.awaited = false
		if err != nil {
			return Status{}, Pending, err
		}
	}
	status, err := e.finishLocked(r)
	return status, Finished, err
}

// Test is Wait without the waiting.
func (h Handle) Test() (Status, Outcome, error) {
	if h.group == nil {
		return Status{}, Spent, errSpent
	}
	e, r := h.group.engine, h.request
	e.mu.Lock()
	if h.liveLocked() && r.state != done {
		e.glanceLocked()
	}
	if !h.liveLocked() {
		e.mu.Unlock()
		return Status{}, Spent, errSpent
	}
	if r.state != done {
		h.group.notYetAndUnlock(int(r.want.source))
		return Status{}, Pending, nil
	}
	status, err := e.finishLocked(r)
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

// WaitAny waits for the first of n handles to finish, and returns its index;
// -1 if none is live or ctx ends.
func WaitAny(ctx context.Context, n int, handle func(int) Handle) (int, Status, error) {
	var g *Group
	for i := range n {
		switch other := handle(i).group; {
		case g == nil:
			g = other
		case other != nil && other.engine != g.engine:
			return -1, Status{}, fault.New(fault.ErrInvalid, "the requests belong to different ranks")
		}
	}
	if g == nil {
		return -1, Status{}, nil
	}
	const name = "WaitAny"
	e := g.engine
	if e.config.Recorder != nil {
		defer g.record(e.clock(), name, AnySource, AnyTag, 0)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	w := g.waiter(name, AnySource, AnyTag)
	defer w.endLocked()
	var expired error
	for {
		i, anyLive := firstDoneLocked(n, handle)
		switch {
		case i >= 0:
			h := handle(i)
			w.group, w.peer = h.group, int(h.request.want.source)
			status, err := e.finishLocked(h.request)
			return i, status, err
		case !anyLive:
			return -1, Status{}, nil
		case expired != nil:
			return -1, Status{}, expired
		}
		expired = w.awaitAnyLocked(ctx, n, handle)
	}
}

// firstDoneLocked returns the index of the first live handle that is done, or -1.
func firstDoneLocked(n int, handle func(int) Handle) (index int, anyLive bool) {
	for i := range n {
		if h := handle(i); h.liveLocked() {
			if h.request.state == done {
				return i, true
			}
			anyLive = true
		}
	}
	return -1, anyLive
}

// awaitAnyLocked waits until one of the live handles is done, or ctx ends. None may be done yet.
func (w *waiter) awaitAnyLocked(ctx context.Context, n int, handle func(int) Handle) error {
	s := w.sleeperLocked()
	s.expect(n)
	for i := range n {
		if h := handle(i); h.liveLocked() {
			s.follow(h.request)
			w.curious = w.curious || h.group.needsWatchLocked(int(h.request.want.source))
		}
	}
	for !s.satisfied {
		if err := w.pauseLocked(ctx); err != nil {
			return err
		}
		for i := 0; w.stalled && i < n; i++ {
			if h := handle(i); h.liveLocked() {
				h.group.watchLocked(int(h.request.want.source))
			}
		}
	}
	return nil
}
