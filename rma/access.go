package rma

import (
	"bytes"
	"context"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var errUnmade = typed.Invalid("the window is not one from rma.New")

// A span is some elements of one rank's part.
type span struct{ rank, at, count int }

func (p *part) holds(s span) bool { return uint(s.at) <= uint(p.length) && s.count <= p.length-s.at }

func (w *window) bytesOf(p *part, s span) []byte {
	return p.memory[s.at*w.element:][:s.count*w.element]
}

// atHand returns a span's memory, if it is on this host and nothing else needs doing.
func (w *window) atHand(s span) ([]byte, bool) {
	if w == nil || uint(s.rank) >= uint(len(w.parts)) {
		return nil, false
	}
	p := &w.parts[s.rank]
	if !p.nearby || !p.holds(s) || !w.group.Carefree() {
		return nil, false
	}
	return w.bytesOf(p, s), true
}

// locate checks a span, and says in a where it is.
func (w *window) locate(s span, a *engine.Access) error {
	switch {
	case w == nil || w.group == nil:
		return errUnmade
	case uint(s.rank) >= uint(len(w.parts)):
		return w.group.BadRank("target", s.rank)
	}
	p := &w.parts[s.rank]
	if !p.holds(s) {
		return typed.Invalid("%d elements at index %d are not within rank %d's part, which has %d", s.count, s.at, s.rank, p.length)
	}
	a.Member, a.Offset = s.rank, s.at*w.element
	if p.nearby {
		a.Mapped = w.bytesOf(p, s)
	}
	if a.Op == engine.Accumulate && sys.Overlap(a.Mapped, a.Data) { // it must add what src held before
		a.Data = bytes.Clone(a.Data)
	}
	return nil
}

// access is the way of every call that is not atHand.
func (w *window) access(ctx context.Context, name string, s span, a *engine.Access) (old uint64, err error) {
	if err = w.locate(s, a); err == nil {
		if old, err = w.group.Access(ctx, name, a); err != nil && err == ctx.Err() {
			w.abandoned.Store(s.rank, true)
		}
	}
	if err != nil {
		return 0, w.opError(name, s.rank, err)
	}
	return old, nil
}

// settle waits until the calls that were given up can have no more effect.
// A target serves a rank's calls in order, so one more shows that.
func (w *window) settle(ctx context.Context, name string) error {
	for rank := range w.abandoned.Range {
		w.abandoned.Delete(rank)
		if _, err := w.group.Access(ctx, name, &engine.Access{Op: engine.Get, Member: rank.(int)}); err != nil {
			return err
		}
	}
	return nil
}

func (w *window) start(starter engine.Starter, s span, a *engine.Access) comm.Request {
	if err := w.locate(s, a); err != nil {
		return comm.Request(engine.Stray(w.opError(starter.String(), s.rank, err)))
	}
	return comm.Request(w.group.StartAccess(starter, a))
}

func (w *window) opError(name string, target int, err error) error {
	var g *engine.Group
	if w != nil {
		g = w.group
	}
	rank, peer := g.Parties(err, target)
	return &comm.OpError{Op: name, Rank: rank, Peer: peer, Err: err}
}
