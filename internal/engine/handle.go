package engine

import "context"

// A Handle stands for a started send or receive. It is live until its result
// has been reported; after that the request may belong to another call.
type Handle struct {
	group      *Group
	request    *request
	generation uint64
}

// Group is the communicator that h was started on, or nil for the zero Handle.
func (h Handle) Group() *Group { return h.group }

var errSpent = faultf(ErrInvalid, "the request is zero, or its result has already been reported")

func (h Handle) live() bool { return h.request.generation == h.generation && !h.request.awaited }

func (g *Group) handle(r *request) Handle {
	if e := g.engine; r.state != done {
		r.started = true
		e.pending++
		e.startTicking()
	}
	return Handle{g, r, r.generation}
}

func (g *Group) finished(status Status, err error) Handle {
	r := g.engine.newRequest(g)
	r.state, r.status, r.err = done, status, err
	r.want = pattern{NoRank, AnyTag}
	return g.handle(r)
}

// Failed returns a request whose result is err.
func (g *Group) Failed(err error) Handle {
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	return g.finished(Status{}, err)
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
		return g.finished(noMessage, g.err)
	}
	r, err := g.startSend(userTraffic, b, to, tag)
	if r == nil {
		return g.finished(Status{Source: g.rank, Tag: tag, Count: b.Count}, err)
	}
	return g.handle(r)
}

// Irecv starts a receive.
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
		return g.finished(noMessage, g.err)
	}
	return g.handle(g.startReceive(userTraffic, b, nil, from, tag))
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
	if !h.live() {
		e.mu.Unlock()
		return Status{}, Spent, errSpent
	}
	r.awaited = true
	want, outcome := r.want, Pending
	var status Status
	err := e.await(ctx, name, r)
	if r.awaited = false; err == nil {
		outcome = Finished
		status, err = e.finish(r)
	}
	e.mu.Unlock()
	if e.config.Recorder != nil {
		h.group.record(start, name, int(want.source), int(want.tag), 0)
	}
	return status, outcome, err
}

// Test is Wait without the waiting.
func (h Handle) Test() (Status, Outcome, error) {
	if h.group == nil {
		return Status{}, Spent, errSpent
	}
	e, r := h.group.engine, h.request
	e.mu.Lock()
	defer e.mu.Unlock()
	if !h.live() {
		return Status{}, Spent, errSpent
	}
	if r.state != done {
		e.poll()
	}
	if r.state != done {
		h.group.notYet(int(r.want.source))
		return Status{}, Pending, nil
	}
	status, err := e.finish(r)
	return status, Finished, err
}

// Cancel withdraws h if it has matched nothing.
func (h Handle) Cancel() {
	if h.group == nil {
		return
	}
	e, r := h.group.engine, h.request
	e.mu.Lock()
	defer e.mu.Unlock()
	if h.request.generation != h.generation || r.state == done || r.cancelled != nil {
		return
	}
	r.cancelled = context.Canceled
	switch {
	case r.state == posted:
		e.fail(r, r.cancelled)
	case r.state == offered && r.head.slot == 0:
		// Only the receiver knows whether it has matched. Withdrawing regardless
		// could let a later message overtake the one that replaces this.
		e.reply(r.peer, frameRecall, &r.head)
	case !r.receive:
		e.cancelSend(r, r.cancelled)
	}
}

// WaitAny waits for the first of n handles to finish, and returns its index;
// -1 if none is live or ctx ends.
func WaitAny(ctx context.Context, n int, handle func(int) Handle) (int, Status, error) {
	var g *Group
	for i := range n {
		if other := handle(i).group; g == nil {
			g = other
		} else if other != nil && other.engine != g.engine {
			return -1, Status{}, faultf(ErrInvalid, "the requests belong to different ranks")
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
	defer w.end()
	var expired error
	for {
		anyLive := false
		for i := range n {
			h := handle(i)
			if h.group == nil || !h.live() {
				continue
			}
			if anyLive = true; h.request.state == done {
				w.group, w.peer = h.group, int(h.request.want.source)
				status, err := e.finish(h.request)
				return i, status, err
			}
			if w.overdue {
				h.group.watch(int(h.request.want.source))
			}
		}
		if !anyLive {
			return -1, Status{}, nil
		}
		if expired != nil {
			return -1, Status{}, expired
		}
		expired = w.pause(ctx)
	}
}
