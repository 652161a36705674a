package rma

import (
	"bytes"
	"context"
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

// An outcome is that of one try at an access. If that is atomic and its part stays locked, it does nothing.
type outcome struct{ old, locked uint64 }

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

// tryNearby tries an access on this host. It first frees the part of ranks that have gone.
func (w *window) tryNearby(a *access) (outcome, error) {
	p, memory := &w.parts[a.rank], w.memoryOf(a.span)
	w.group.Engine.Lock()
	err := w.reachLocked(a.rank)
	if err == nil && a.op.isAtomic() {
		w.reclaimLocked(p)
	}
	switch w.group.Engine.Unlock(); {
	case err != nil:
	case a.op == opGet:
		sys.Read(a.data, memory)
	case a.op == opPut:
		sys.Write(memory, a.data)
	default:
		return w.tryAtomic(p, memory, a.op, a.data, a.operands), nil
	}
	return outcome{}, err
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

// access is the way of every blocking call that is not atHand. It tries again while the part is locked.
func (w *window) access(ctx context.Context, name string, a *access) (old uint64, err error) {
	if err = w.check(a.span); err != nil {
		return 0, w.opError(name, a.rank, err)
	}
	if start := w.group.Engine.Clock(); start != 0 {
		defer w.group.Record(start, name, a.rank, engine.AnyTag, len(a.data), engine.Status{})
	}
	nearby := w.parts[a.rank].nearby
	if a.op == opAccumulate && nearby && sys.Overlap(w.memoryOf(a.span), a.data) { // it must add what that held before
		a.data = bytes.Clone(a.data)
	}
	for failures := 0; err == nil; {
		var result outcome
		piece := w.firstPiece(*a)
		if nearby {
			result, err = w.tryNearby(&piece)
		} else {
			result, err = w.tryAfar(ctx, name, &piece)
		}
		switch {
		case err != nil:
		case result.locked != 0:
			failures++
			err = backOff(ctx, failures)
		case piece.count == a.count:
			return result.old, nil
		default:
			a.at, a.count, a.data, failures = a.at+piece.count, a.count-piece.count, a.data[len(piece.data):], 0
		}
	}
	return 0, w.opError(name, a.rank, err)
}

// firstPiece is all of an access, unless that has much to add. Then it holds a
// lock meanwhile: the part's, and on another host also that of the target's engine.
func (w *window) firstPiece(a access) access {
	if a.op == opAccumulate {
		size := blockSize
		if !w.parts[a.rank].nearby {
			size = w.group.Members[a.rank].EagerLimit()
		}
		a.count = min(a.count, max(size/w.element, 1))
		a.data = a.data[:a.count*w.element]
	}
	return a
}

// settle waits until the calls that were given up can have no more effect.
// A target serves a rank's calls in order, so one more shows that.
func (w *window) settle(ctx context.Context, name string) error {
	for rank := range w.abandoned.Range {
		w.abandoned.Delete(rank)
		if _, err := w.tryAfar(ctx, name, &access{op: opGet, span: span{rank: rank.(int)}}); err != nil {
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
		_, err := w.tryNearby(a)
		return comm.Request(g.Ended(origin, guard, err))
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
