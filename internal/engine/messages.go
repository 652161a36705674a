package engine

import (
	"context"
	"math"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// checkSend and checkReceive need no lock.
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

// BadRank is the error for a rank that is not a member.
func (g *Group) BadRank(role string, rank int) error {
	return faultf(ErrInvalid, "%s %v is not a rank of %s, which has 0 to %d", role, spell(rank), g.name, len(g.members)-1)
}

func badTag(tag int) error {
	return faultf(ErrInvalid, "tag %v is not from 0 to %d", spell(tag), math.MaxInt32)
}

func spell(n int) any {
	switch n {
	case AnySource:
		return "AnySource"
	case AnyTag:
		return "AnyTag"
	case NoRank:
		return "NoRank"
	}
	return n
}

// noMessage is the status of a receive from NoRank.
var noMessage = Status{Source: NoRank, Tag: AnyTag}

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
	r, err := g.startSend(userTraffic, b, to, tag)
	if r != nil {
		_, err = e.conclude(ctx, name, r)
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
	return e.conclude(ctx, name, g.startReceive(userTraffic, b, allocate, from, tag))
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
		return Status{}, faultf(ErrInvalid, "dst and src overlap")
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
		if send, err = g.startSend(userTraffic, src, to, tag); err != nil {
			return Status{}, err
		}
	}
	if from != NoRank {
		status, err = e.conclude(ctx, name, g.startReceive(userTraffic, dst, nil, from, tag))
	}
	if send != nil {
		if _, sendErr := e.conclude(ctx, name, send); err == nil {
			err = sendErr
		}
	}
	return status, err
}

// await waits until r is done or ctx ends.
func (e *Engine) await(ctx context.Context, name string, r *request) error {
	if r.state == done {
		return nil
	}
	if e.progress(r); r.state == done {
		return nil
	}
	w := r.group.waiter(name, int(r.want.source), int(r.want.tag))
	w.request = r
	defer w.end()
	for {
		err := w.pause(ctx)
		if r.state == done {
			if r.receive && r.err == nil {
				w.peer = r.status.Source
			}
			return nil
		}
		if err != nil {
			return err
		}
		if w.overdue {
			r.group.watch(w.peer)
		}
	}
}

// conclude waits for r and recycles it. When ctx ends, r is withdrawn or, if
// its data is already moving, allowed to finish.
func (e *Engine) conclude(ctx context.Context, name string, r *request) (Status, error) {
	if err := e.await(ctx, name, r); err != nil {
		e.giveUp(name, r, err)
	}
	return e.finish(r)
}

// patience is how long a cancelled call waits for a transfer that is not moving.
const patience = 250 * time.Millisecond

func (e *Engine) giveUp(name string, r *request, cause error) {
	r.cancelled = cause
	if r.state == posted {
		e.fail(r, cause)
	} else if !r.receive {
		e.cancelSend(r, cause)
	}
	for r.state != done {
		before := r.moved
		grace, cancel := context.WithTimeout(context.Background(), patience)
		_ = e.await(grace, name, r) // r's state tells
		cancel()
		switch {
		case r.state == done || r.state == pulling || r.moved != before:
		case r.receive:
			// Part of the message is lost, so later ones would be out of order.
			g := r.group
			e.fail(r, cause)
			g.breakOff(faultf(cause, "a receive from %s was cancelled in the middle of its message: %v", g.nameOf(r.status.Source), cause))
		default:
			e.detach(r)
		}
	}
}

// Probe waits for a message that a receive would match.
func (g *Group) Probe(ctx context.Context, from, tag int) (Status, error) {
	const name = "Probe"
	if err := g.checkReceive(from, tag); err != nil {
		return Status{}, err
	}
	e := g.engine
	if e.config.Recorder != nil {
		defer g.record(e.clock(), name, from, tag, 0)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	w := g.waiter(name, from, tag)
	defer w.end()
	var expired error
	for {
		if status, found, err := g.peek(from, tag); found || err != nil {
			return status, err
		}
		if expired != nil {
			return Status{}, expired
		}
		if expired = w.pause(ctx); w.overdue {
			g.watch(from)
		}
	}
}

// TryProbe is Probe without the wait.
func (g *Group) TryProbe(from, tag int) (Status, bool, error) {
	if err := g.checkReceive(from, tag); err != nil {
		return Status{}, false, err
	}
	e := g.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	e.poll()
	status, found, err := g.peek(from, tag)
	if !found && err == nil {
		g.notYet(from)
	}
	return status, found, err
}

// notYet ends a poll that found nothing. The program may poll for ever, so
// this does what a long wait would.
func (g *Group) notYet(peer int) {
	e := g.engine
	g.watch(peer)
	e.handOver()
	if e.config.Crowded {
		e.mu.Unlock()
		e.yield()
		e.mu.Lock()
	}
}

func (g *Group) peek(from, tag int) (Status, bool, error) {
	if g.err != nil {
		return Status{}, false, g.err
	}
	if from == NoRank {
		return noMessage, true, nil
	}
	m := g.queues[userTraffic].arrived.find(pattern{int32(from), int32(tag)})
	if m == nil {
		return Status{}, false, g.goneError(from)
	}
	status := Status{Source: int(m.head.source), Tag: int(m.head.tag), Count: int(m.head.count)}
	if m.head.kind == frameOffer {
		status.Count = int(m.head.elements)
	}
	return status, true, nil
}
