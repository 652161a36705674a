package engine

import (
	"cmp"
	"context"
	"math"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/sys"
)

func (g *Group) checkSend(to, tag int) error {
	if uint(to) >= uint(len(g.members)) && to != NoRank {
		return g.BadRank("destination", to)
	}
	if uint(tag) > math.MaxInt32 {
		return badTag(tag)
	}
	return nil
}

func (g *Group) checkReceive(from, tag int) error {
	if uint(from) >= uint(len(g.members)) && from != NoRank && from != AnySource {
		return g.BadRank("source", from)
	}
	if uint(tag) > math.MaxInt32 && tag != AnyTag {
		return badTag(tag)
	}
	return nil
}

// isPattern reports whether a receive's source and tag are valid, and the source not NoRank.
func (g *Group) isPattern(from, tag int) bool {
	return (uint(from) < uint(len(g.members)) || from == AnySource) && (uint(tag) <= math.MaxInt32 || tag == AnyTag)
}

// TrySend is Send for a message that can go at once. If it reports false it has done nothing.
func (g *Group) TrySend(data []byte, count int, elements *datatype.Info, to, tag int) bool {
	e := g.engine
	e.mu.Lock()
	sent := !e.observed && g.sendInPlaceLocked(data, count, elements, to, tag, false)
	e.mu.Unlock()
	return sent
}

// Send sends b and waits until its memory may be used again. Here and below,
// name is the call as the user knows it.
func (g *Group) Send(ctx context.Context, name string, b *Buffer, to, tag int) error {
	if err := g.checkSend(to, tag); err != nil {
		return err
	}
	e := g.engine
	if e.config.Recorder != nil {
		defer g.record(e.clock(), name, to, tag, len(b.Bytes))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if to == NoRank {
		return g.err
	}
	r, err := g.startSendLocked(nil, b, to, tag, true)
	if r != nil {
		_, err = e.concludeLocked(ctx, name, r, false)
	}
	return err
}

// TryRecv is Recv for a message that comes promptly. If the status is not Matched it has done nothing.
func (g *Group) TryRecv(data []byte, capacity int, elements *datatype.Info, from, tag int) Status {
	e := g.engine
	e.mu.Lock()
	status := g.receiveInPlaceLocked(data, capacity, elements, from, tag, false)
	e.mu.Unlock()
	return status
}

// Recv receives into b or, if allocate is not nil, into what that returns.
func (g *Group) Recv(ctx context.Context, name string, b *Buffer, allocate Allocator, from, tag int) (status Status, err error) {
	if !g.isPattern(from, tag) {
		if err := g.checkReceive(from, tag); err != nil {
			return Status{}, err
		}
	}
	e := g.engine
	start := e.clock()
	e.mu.Lock()
	if from == NoRank {
		status, err = noMessage, g.err
	} else {
		status, err = e.concludeLocked(ctx, name, g.startReceiveLocked(nil, b, allocate, from, tag), false)
	}
	e.mu.Unlock()
	if e.config.Recorder != nil {
		g.recordReceive(start, name, from, tag, status)
	}
	return status, err
}

// Sendrecv does a Send and a Recv at once.
func (g *Group) Sendrecv(ctx context.Context, dst *Buffer, from int, src *Buffer, to, tag int) (Status, error) {
	const name = "Sendrecv"
	if uint(to) >= uint(len(g.members)) || tag == AnyTag || !g.isPattern(from, tag) {
		if err := cmp.Or(g.checkSend(to, tag), g.checkReceive(from, tag)); err != nil {
			return Status{}, err
		}
	}
	if from != NoRank && to != NoRank && sys.Overlap(dst.Bytes, src.Bytes) {
		return Status{}, fault.New(fault.ErrInvalid, "dst and src overlap")
	}
	e := g.engine
	if e.config.Recorder != nil {
		defer g.record(e.clock(), name, to, tag, len(src.Bytes))
	}
	e.mu.Lock()
	defer e.mu.Unlock()

	var send *request
	status, err := noMessage, g.err
	if to != NoRank && !g.sendInPlaceLocked(src.Bytes, src.Count, src.Type, to, tag, true) {
		if send, err = g.startSendLocked(nil, src, to, tag, true); err != nil {
			return Status{}, err
		}
	}
	if send == nil {
		if status := g.receiveInPlaceLocked(dst.Bytes, dst.Count, dst.Type, from, tag, true); status.Matched() {
			return status, nil
		}
	}
	if from != NoRank {
		status, err = e.concludeLocked(ctx, name, g.startReceiveLocked(nil, dst, nil, from, tag), send != nil)
	}
	if send != nil {
		_, sendErr := e.concludeLocked(ctx, name, send, true)
		err = cmp.Or(err, sendErr)
		e.handOverLocked()
	}
	return status, err
}

// awaitLocked waits until r is done or ctx ends.
func (e *Engine) awaitLocked(ctx context.Context, name string, r *request) error {
	if r.state == done || e.awaitPromptLocked(r) {
		return nil
	}
	return e.awaitSlowLocked(ctx, name, r, false)
}

func (e *Engine) awaitSlowLocked(ctx context.Context, name string, r *request, chained bool) error {
	e.progressLocked(r)
	if r.state == done {
		return nil
	}
	g, peer := r.group, int(r.want.source)
	w := g.waiter(name, peer, int(r.want.tag))
	w.request, w.curious, w.chained = r, g.needsWatchLocked(peer), chained
	defer w.endLocked()
	for {
		err := w.pauseLocked(ctx)
		if r.state == done {
			if r.receive && r.err == nil {
				w.peer = r.status.Source
			}
			return nil
		}
		if err != nil {
			return err
		}
		if w.stalled {
			g.watchLocked(peer)
		}
	}
}

// concludeLocked waits for r, or cancels it when ctx ends, and recycles it. See waiter for chained.
func (e *Engine) concludeLocked(ctx context.Context, name string, r *request, chained bool) (Status, error) {
	if r.state != done && !e.awaitPromptLocked(r) {
		if err := e.awaitSlowLocked(ctx, name, r, chained); err != nil {
			e.giveUpLocked(name, r, err)
		}
	}
	status, err := r.status, r.err
	r.requestFields = requestFields{}
	e.spare.keep(r)
	return status, err
}
