package engine

import (
	"context"
	"math"
)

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
	if status, found, err := g.peekLocked(from, tag); found || err != nil {
		return status, err
	}
	r := e.newRequestLocked(g)
	r.state, r.want, r.order = probing, pattern{int32(from), int32(tag)}, r.queue().nextOrder()
	r.queue().probes.add(r)
	return e.concludeLocked(ctx, name, r, false)
}

// answerProbesLocked ends the probes that accept a message which has just joined q.
func (e *Engine) answerProbesLocked(q *queue, h *head) {
	for r := q.probes.find(h.source, h.tag); r != nil; r = q.probes.find(h.source, h.tag) {
		q.probes.remove(r)
		q.notePassed(math.MaxUint64, h.source, h.tag)
		r.status = probedStatus(h)
		e.completeLocked(r, nil)
	}
}

// TryProbe is Probe without the wait.
func (g *Group) TryProbe(from, tag int) (Status, bool, error) {
	if err := g.checkReceive(from, tag); err != nil {
		return Status{}, false, err
	}
	e := g.engine
	e.mu.Lock()
	e.glanceLocked()
	status, found, err := g.peekLocked(from, tag)
	if from == AnySource && g.desertedLocked() {
		err = nil
	}
	if found || err != nil {
		e.mu.Unlock()
	} else {
		g.notYetAndUnlock(from)
	}
	return status, found, err
}

func (g *Group) peekLocked(from, tag int) (Status, bool, error) {
	if g.err != nil {
		return Status{}, false, g.err
	}
	if from == NoRank {
		return noMessage, true, nil
	}
	q := &g.queues[userTraffic]
	m := q.arrivals.find(pattern{int32(from), int32(tag)})
	if m == nil {
		return Status{}, false, g.goneErrorLocked(from)
	}
	q.notePassed(math.MaxUint64, m.head.source, m.head.tag)
	return probedStatus(&m.head), true, nil
}

// glanceLocked is the progress of a call that does not wait. It may let go of
// the lock, to move one piece.
func (e *Engine) glanceLocked() {
	e.pollLocked()
	if e.moveLocked() {
		e.progressLocked(nil)
	}
	e.handOverLocked()
}

// notYetAndUnlock ends a call that does not wait, and found nothing. The program
// may repeat it for ever, so this does what a long wait would. It needs the lock held.
func (g *Group) notYetAndUnlock(peer int) {
	e := g.engine
	g.watchLocked(peer)
	e.mu.Unlock()
	if e.config.Crowded {
		e.yield()
	}
}
