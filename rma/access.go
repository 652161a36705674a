package rma

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/guard"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/member"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var errUnmade = typed.Invalid("the window is not one from rma.New")

// An op is what an access does. The order is part of the wire format.
type op int32

const (
	opGet op = iota
	opPut
	opAccumulate
	opAdd
	opCompareAndSwap
	ops
)

func (o op) isAtomic() bool { return o > opPut }

// An access is one call.
type access struct {
	op op
	span
	data     []byte    // that it reads into, writes or adds
	operands [2]uint64 // the bits of the number to add, or of the old and the new
}

// A span is some elements of one rank's part.
type span struct{ rank, at, count int }

func (p *part) holds(s span) bool { return uint(s.at) <= uint(p.length) && s.count <= p.length-s.at }

// atHand returns a span's part and its memory, if that is on this host and nothing else needs doing.
func (w *window) atHand(s span) (*part, []byte) {
	if w == nil || uint(s.rank) >= uint(len(w.parts)) {
		return nil, nil
	}
	p := &w.parts[s.rank]
	if !p.nearby || !p.holds(s) || w.recorded || w.group.Troubled.Load() {
		return nil, nil
	}
	return p, w.memoryOf(s)
}

func (w *window) memoryOf(s span) []byte {
	return w.parts[s.rank].memory[s.at*w.element:][:s.count*w.element]
}

// check checks a span.
func (w *window) check(s span) error {
	switch {
	case w == nil || w.group == nil:
		return errUnmade
	case uint(s.rank) >= uint(len(w.parts)):
		return w.group.BadRank("target", s.rank)
	case !w.parts[s.rank].holds(s):
		return typed.Invalid("%d elements at index %d are not within rank %d's part, which has %d", s.count, s.at, s.rank, w.parts[s.rank].length)
	}
	return nil
}

// reachLocked says why a rank cannot be accessed, if it cannot.
func (w *window) reachLocked(rank int) error {
	if member.Of(w.group).LingersLocked() {
		return member.Of(w.group).ClosedError()
	}
	return w.group.ReachLocked(rank)
}

// copyNearby is a get or a put on this host, when that is not atHand.
func (w *window) copyNearby(a *access) error {
	w.group.Engine.Lock()
	err := w.reachLocked(a.rank)
	if w.group.Engine.Unlock(); err != nil {
		return err
	}
	if memory := w.memoryOf(a.span); a.op == opGet {
		sys.Read(a.data, memory)
	} else {
		sys.Write(memory, a.data)
	}
	return nil
}

// changeNearby is an atomic access on this host, when that is not atHand, is more than a block, or has to wait.
func (w *window) changeNearby(ctx context.Context, a *access) (uint64, error) {
	p, memory, data := &w.parts[a.rank], w.memoryOf(a.span), a.data
	if sys.Overlap(memory, data) { // it must add what that held before
		data = bytes.Clone(data)
	}
	for failures := 0; ; {
		if failures > 0 || w.recorded || w.group.Troubled.Load() {
			if err := w.prepare(a.rank); err != nil {
				return 0, err
			}
		}
		size := min(len(memory), blockSize)
		old, done := w.tryAtomic(p, memory[:size], a.op, data[:min(size, len(data))], a.operands)
		switch {
		case !done:
			failures++
			if err := backOff(ctx, failures); err != nil {
				return 0, err
			}
		case size == len(memory):
			return old, nil
		default:
			memory, data, failures = memory[size:], data[size:], 0
		}
	}
}

// prepare says why a neighbor cannot be accessed, or else frees its part of ranks that have gone.
func (w *window) prepare(rank int) error {
	w.group.Engine.Lock()
	defer w.group.Engine.Unlock()
	err := w.reachLocked(rank)
	if err == nil {
		w.reclaimLocked(&w.parts[rank])
	}
	return err
}

// backOff is for a call that has found a part locked so many times running.
// After the first few the holder is not running, so it sleeps.
func backOff(ctx context.Context, failures int) error {
	const eager, longest = 16, 10 * time.Millisecond
	if failures > eager && ctx.Err() == nil {
		time.Sleep(min(time.Duration(failures-eager)*100*time.Microsecond, longest))
	}
	return ctx.Err()
}

// access is the way of every blocking call that is not atHand.
func (w *window) access(ctx context.Context, name string, a *access) (old uint64, err error) {
	if err = w.check(a.span); err != nil {
		return 0, w.opError(name, a.rank, err)
	}
	if start := w.group.Engine.Clock(); start != 0 {
		defer w.group.Record(start, name, a.rank, engine.AnyTag, len(a.data), engine.Status{})
	}
	switch {
	case !w.parts[a.rank].nearby:
		if old, err = w.accessAfar(ctx, name, *a); err != nil && !errors.Is(err, comm.ErrPeerGone) {
			w.abandoned.Store(a.rank, true)
		}
	case a.op.isAtomic():
		old, err = w.changeNearby(ctx, a)
	default:
		err = w.copyNearby(a)
	}
	if err != nil {
		return 0, w.opError(name, a.rank, err)
	}
	return old, nil
}

// settle waits until the calls that were given up can have no more effect.
// A target serves a rank's calls in order, so one more shows that.
func (w *window) settle(ctx context.Context, name string) error {
	for rank := range w.abandoned.Range {
		w.abandoned.Delete(rank)
		if _, err := w.accessAfar(ctx, name, access{op: opGet, span: span{rank: rank.(int)}}); err != nil {
			return err
		}
	}
	return nil
}

// start starts a get or a put.
func (w *window) start(starter engine.Starter, a *access) comm.Request {
	origin := engine.OriginOf(a.rank, starter)
	if w == nil || w.group == nil {
		return comm.Request(engine.Stray(w.opError(starter.String(), a.rank, errUnmade)))
	}
	g := w.group
	if err := w.check(a.span); err != nil {
		return comm.Request(g.Ended(origin, nil, err))
	}
	if start := g.Engine.Clock(); start != 0 {
		defer g.Record(start, starter.String(), a.rank, engine.AnyTag, len(a.data), engine.Status{})
	}
	var guard *guard.Guard
	if a.op == opGet {
		guard, a.data, _ = g.Guard(a.data, nil)
	} else {
		guard, _, a.data = g.Guard(nil, a.data)
	}
	if w.parts[a.rank].nearby {
		return comm.Request(g.Ended(origin, guard, w.copyNearby(a)))
	}
	g.Engine.Lock()
	defer g.Engine.Unlock()
	return comm.Request(w.startAfarLocked(a, nil, link.InBurst).HandleLocked(origin, guard))
}

func (w *window) opError(name string, target int, err error) error {
	var g *engine.Group
	if w != nil {
		g = w.group
	}
	rank, peer := member.Parties(g, err, target)
	return &comm.OpError{Op: name, Rank: rank, Peer: peer, Err: err}
}
