package engine

// A message is delivered once its receiver has read it. A lane shows that. On a link
// every frame says how many its sender has read, so frameAck goes only if nothing else has.

// The flag of a frameAck.
const (
	ackOnly   uint32 = iota
	ackWanted        // answer with one
	ackLast          // the answer to a goodbye
)

// sent notes that a link has just taken a message, or the last of one.
func (r *remote) sent(t traffic) { r.lastSent[t] = r.stream.Sent() }

// wrote notes that a link has just taken a frame, which acknowledges all that has been read.
func (r *remote) wrote(h *head) {
	r.owesAck = false
	if h.kind == frameEager {
		r.sent(h.traffic)
	}
}

// unread reports whether p has yet to read a message of that traffic that has all gone
// out. Of a neighbor, only the program's own are tracked.
func (p *peer) unread(t traffic) bool {
	if p.neighbor != nil {
		return t == userTraffic && p.neighbor.Out.MarkUnread()
	}
	return p.remote.hasStream() && p.remote.stream.Acknowledged() < p.remote.lastSent[t]
}

// oweAckLocked is for a message that has come whole. If no frame goes back first, a tick acknowledges it.
func (e *Engine) oweAckLocked(p *peer) {
	if r := p.remote; r != nil {
		r.owesAck = true
		if !r.ackListed {
			r.ackListed = true
			e.output.acks = append(e.output.acks, p)
			e.startTickingLocked(false)
		}
	}
}

func (e *Engine) sendAcksLocked() {
	for _, p := range e.output.acks {
		p.remote.ackListed = false
		if p.remote.owesAck && p.remote.hasStream() {
			e.ackLocked(p, ackOnly)
		}
	}
	clear(e.output.acks)
	e.output.acks = e.output.acks[:0]
}

func (e *Engine) ackLocked(p *peer, flag uint32) {
	e.notifyLocked(p, &head{envelope: envelope{kind: frameAck}, flag: flag}, nil)
}

func (e *Engine) onAckLocked(p *peer, h *head) {
	switch h.flag {
	case ackWanted:
		e.ackLocked(p, ackOnly)
	case ackLast:
		e.peerGoneLocked(p, left, "")
	}
	e.alertLocked()
}

// hangUpLocked answers p's goodbye. If the answer cannot go at once, p is left to hang up when it has read it.
func (e *Engine) hangUpLocked(p *peer) {
	if r := p.remote; r != nil {
		r.heardBye = true
		e.settleLocked()
		e.ackLocked(p, ackLast)
		if !p.queue.empty() || r.stream.Unsent() > 0 {
			return
		}
	}
	e.peerGoneLocked(p, left, "")
}
