package engine

import (
	"context"
	"math"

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
	r, err := g.startSendLocked(nil, b, to, tag)
	if r != nil {
		_, err = e.concludeLocked(ctx, name, r)
	}
	return err
}

// Recv receives into b or, if allocate is not nil, into what that returns.
func (g *Group) Recv(ctx context.Context, name string, b *Buffer, allocate Allocator, from, tag int) (status Status, err error) {
	if err := g.checkReceive(from, tag); err != nil {
		return Status{}, err
	}
	e := g.engine
	if e.config.Recorder != nil {
		defer g.recordReceive(e.clock(), name, from, tag, &status)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if from == NoRank {
		return noMessage, g.err
	}
	return e.concludeLocked(ctx, name, g.startReceiveLocked(nil, b, allocate, from, tag))
}

// Sendrecv does a Send and a Recv at once.
func (g *Group) Sendrecv(ctx context.Context, dst *Buffer, from int, src *Buffer, to, tag int) (Status, error) {
	const name = "Sendrecv"
	if err := g.checkSend(to, tag); err != nil {
		return Status{}, err
	}
	if err := g.checkReceive(from, tag); err != nil {
		return Status{}, err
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
	if to != NoRank {
		if send, err = g.startSendLocked(nil, src, to, tag); err != nil {
			return Status{}, err
		}
	}
	if from != NoRank {
		status, err = e.concludeLocked(ctx, name, g.startReceiveLocked(nil, dst, nil, from, tag))
	}
	if send != nil {
		_, sendErr := e.concludeLocked(ctx, name, send)
		if err == nil {
			err = sendErr
		}
	}
	return status, err
}

// awaitLocked waits until r is done or ctx ends.
func (e *Engine) awaitLocked(ctx context.Context, name string, r *request) error {
	if r.state != done {
		e.progressLocked(r)
	}
	if r.state == done || e.awaitPromptLocked(r) {
		return nil
	}
	return e.awaitSlowLocked(ctx, name, r)
}

func (e *Engine) awaitSlowLocked(ctx context.Context, name string, r *request) error {
	g, peer := r.group, int(r.want.source)
	w := g.waiter(name, peer, int(r.want.tag))
	w.request, w.curious = r, g.needsWatchLocked(peer)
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

// concludeLocked waits for r, or cancels it when ctx ends, and recycles it.
func (e *Engine) concludeLocked(ctx context.Context, name string, r *request) (Status, error) {
	if err := e.awaitLocked(ctx, name, r); err != nil {
		e.giveUpLocked(name, r, err)
	}
	return e.finishLocked(r)
}
