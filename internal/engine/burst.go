package engine

import (
	"cmp"
	"slices"
	"time"
)

// A write to a socket costs as much as copying 100 KB, so sends that a program starts
// one after another should share one. Only the program knows which send is its last, and
// that must not be held back while it computes. So a link expects each burst to be as
// long as the one before, and holds frames only until that many have come.
//
// A burst that falls short goes as soon as the rank makes progress, or at the next
// tick. If that has delayed it, the link holds nothing for many times as long.
type burst struct {
	length, expected int
	lastSend         time.Duration
	distrustedUntil  time.Duration
	listed           bool // in output.bursts
}

// distrustFactor bounds the delays from wrong guesses to that part of the time.
const distrustFactor = 50

// sendInBurstLocked writes or holds an eager frame of a send that the program does not wait for at once.
func (e *Engine) sendInBurstLocked(p *peer, h *head, body []byte) bool {
	b, now := &p.remote.burst, e.now()
	if p.writing || !p.remote.hasRoom() {
		return e.writeLocked(p, h, body)
	}
	if now-b.lastSend > e.config.Timing.BurstGap {
		if p.holds() {
			e.pushLocked(p, now)
		}
		b.end()
	}
	if !b.listed {
		b.listed = true
		e.output.bursts = append(e.output.bursts, p)
	}
	b.length++
	b.lastSend = now
	if b.length < b.expected && now >= b.distrustedUntil && p.hold(h, body) {
		e.startTickingLocked(true)
		return true
	}
	written := e.writeLocked(p, h, body)
	b.lastSend = e.now() // the write is no pause of the program's
	return written
}

func (b *burst) end() {
	if b.length > 0 {
		b.expected, b.length = b.length, 0
	}
}

// hold is writeLocked for a frame that another will follow. It reports false
// if the frame cannot be held, though it might be written.
func (p *peer) hold(h *head, body []byte) bool {
	r := p.remote
	held := r != nil && !p.writing && !r.leaving && r.hasRoom() && r.stream.Hold(h.bytes(), body)
	if held {
		r.wrote(h)
	}
	return held
}

// holds reports whether p's link holds frames that the mover is not writing.
func (p *peer) holds() bool { return !p.writing && p.remote.hasStream() && p.remote.stream.Holds() }

// pushLocked writes the frames that p's link holds.
func (e *Engine) pushLocked(p *peer, now time.Duration) {
	if delay := now - p.remote.burst.lastSend; delay > e.config.Timing.BurstGap {
		p.remote.burst.distrustedUntil = now + distrustFactor*delay
	}
	p.remote.stream.Push()
	e.noteUnsentLocked(p.remote)
}

// pushBurstsLocked leaves no frame of a burst held. It ends none, since a tick may come in the middle of one.
func (e *Engine) pushBurstsLocked() {
	now := time.Duration(0) // read once: a write to one link is no delay of the program's
	for _, p := range e.output.bursts {
		if p.holds() {
			now = cmp.Or(now, e.now())
			e.pushLocked(p, now)
		}
	}
}

// endBurstsLocked is for a call that waits for a request, or tests one.
func (e *Engine) endBurstsLocked() {
	if len(e.output.bursts) == 0 {
		return
	}
	e.pushBurstsLocked()
	for _, p := range e.output.bursts {
		p.remote.burst.end()
		p.remote.burst.listed = false
	}
	e.output.bursts = slices.Delete(e.output.bursts, 0, len(e.output.bursts))
}
