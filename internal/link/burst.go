package link

import "time"

// A write to a socket costs far more than a small copy, so sends that a program starts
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
	listed           bool // in Network.bursts
}

// distrustFactor bounds the delays from wrong guesses to that part of the time.
const distrustFactor = 50

// joinsBurst counts a send, and reports whether more are expected.
func (l *Link) joinsBurst() bool {
	n, b := l.network, &l.burst
	now := n.now()
	if now-b.lastSend > n.BurstGap {
		b.judge(l, now)
		b.end()
	}
	if !b.listed {
		b.listed, n.bursts = true, append(n.bursts, l)
	}
	b.length++
	b.lastSend = now
	expects := b.length < b.expected && now >= b.distrustedUntil
	if expects {
		n.Reader.RemindLocked(true)
	}
	return expects
}

// judge is for a link whose held frames are about to go.
func (b *burst) judge(l *Link, now time.Duration) {
	if delay := now - b.lastSend; l.holds() && delay > l.network.BurstGap {
		b.distrustedUntil = now + distrustFactor*delay
	}
}

func (b *burst) end() {
	if b.length > 0 {
		b.expected, b.length = b.length, 0
	}
}

// PushBursts leaves no frame of a burst held. It ends none, since a tick may come in the middle of one.
func (n *Network) PushBursts() {
	var now time.Duration // read once: a write to one link is no delay of the program's
	for _, l := range n.bursts {
		if l.holds() {
			if now == 0 {
				now = n.now()
			}
			l.burst.judge(l, now)
			l.Push()
		}
	}
}

// EndBursts is for a call that waits for a request, or tests one. N may be nil.
func (n *Network) EndBursts() {
	if n != nil && len(n.bursts) > 0 {
		n.endBursts()
	}
}

func (n *Network) endBursts() {
	n.PushBursts()
	for _, l := range n.bursts {
		l.burst.end()
		l.burst.listed = false
	}
	clear(n.bursts)
	n.bursts = n.bursts[:0]
}
