package engine

import "math"

// A collective cuts large data into segments, and over a link each would wait a round
// trip for its ready. But a peer that has asked for one segment is in the same call, and
// is about to ask for the next. So the rest are sent ahead: the chunk follows the offer
// at once, and uses budget as an eager message does.
//
// If no receive is posted yet, an orphan receive fills the arrival's body. A receive
// that matches meanwhile takes over from it. Once full, the arrival is an eager message.

// sentAhead is the flag of such an offer. Its other values are for neighbors.
const sentAhead uint32 = 1 << 8

func (h *head) isSentAhead() bool { return h.kind == frameOffer && h.flag == sentAhead }

// A callID tells a collective from every other of this rank's.
type callID struct{ group, seq uint64 }

func callOf(h *head) callID { return callID{h.group, h.call.Seq} }

// maySendAhead is for an offer to p.
func (s *Sizes) maySendAhead(p *peer, h *head) bool {
	return p.remote != nil && h.traffic == collectiveTraffic && p.remote.readyFor == callOf(h) && s.fitsAhead(h) &&
		p.owed[collectiveTraffic]+int(h.size) <= s.aheadWindow()
}

// fitsAhead keeps what is copied under the lock to one chunk, and the count to what an eager frame holds.
func (s *Sizes) fitsAhead(h *head) bool {
	return h.size > 0 && h.size <= int64(s.Chunk) && h.elements <= math.MaxUint32
}

// offeredLocked is for a send whose offer has just been written or held.
func (e *Engine) offeredLocked(r *request) {
	if r.head.isSentAhead() {
		e.startStreamLocked(r)
	} else {
		r.state = offered
	}
}

// startFillingLocked is for an arrival that was sent ahead.
func (e *Engine) startFillingLocked(m *message) {
	r := e.newRequestLocked(nil)
	r.peer, r.head, r.buf = m.from, m.head, m.body
	r.receive, r.orphan, r.state = true, true, receiving
	put(&m.from.receives, m.head.transfer, r)
}

// filled is for the orphan of startFillingLocked, once it has the whole body.
func (r *request) filled() {
	if m := r.peer.offers[r.head.transfer]; m != nil {
		delete(r.peer.offers, r.head.transfer)
		m.head.kind, m.head.count = frameEager, uint32(m.head.elements)
	}
}

// takeOverLocked returns what has come of m, which is still an offer, and stops its filling.
// The mover must be settled.
func (e *Engine) takeOverLocked(m *message) []byte {
	filler := m.from.receives[m.head.transfer]
	arrived := m.body[:filler.moved]
	delete(m.from.receives, m.head.transfer)
	e.recycleLocked(filler)
	return arrived
}

// receiveAheadLocked has r, which has matched such an offer, wait for what has not yet arrived.
func (e *Engine) receiveAheadLocked(r *request, arrived []byte) {
	if r.allocate != nil {
		r.buf = r.allocate(r.head.extent(nil))
	}
	r.state, r.moved = receiving, copy(r.buf, arrived)
}
