package engine

import (
	"math"
	"slices"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// startSendLocked begins a send to a member of g. Call is nil unless it is part
// of a collective. Blocking says that the caller will wait for it at once. It
// returns no request if the message has already gone, or cannot go.
func (g *Group) startSendLocked(call *Signature, b *Buffer, to, tag int, blocking bool) (*request, error) {
	e, p, size := g.engine, g.members[to], len(b.Bytes)
	var h head
	h.group, h.tag, h.source = g.id, int32(tag), int32(g.rank)
	switch {
	case call != nil:
		h.traffic, h.call = collectiveTraffic, *call
	case b.Nil:
		h.typeID = b.Type.ID &^ notNil
	default:
		h.typeID = b.Type.ID
	}

	eager := size <= p.eagerLimit && uint64(b.Count) <= math.MaxUint32 && !b.Synchronous
	if g.err == nil && (e.host.HasNews() || eager && !e.config.Sizes.affords(p.owed[h.traffic], size)) {
		e.pollLocked() // for the news, or for credit
		e.handOverLocked()
	}
	if g.err != nil {
		return nil, g.err
	}
	if g.absence.count > 0 {
		if err := g.goneErrorLocked(to); err != nil {
			return nil, err
		}
	}

	if call == nil && p.remote != nil && len(p.remote.failedSends) > 0 {
		if err := g.gapLocked(p); err != nil {
			return nil, err
		}
	}

	p.excused = p.excused && call != nil
	if eager && e.config.Sizes.affords(p.owed[h.traffic], size) {
		h.count = uint32(b.Count)
		p.charge(h.traffic, size)
	} else {
		e.prepareOfferLocked(p, &h, b, blocking)
	}
	if call == nil {
		g.followLocked(to)
	}
	if h.kind == frameEager && p.queue.empty() && e.writeEagerLocked(p, &h, b.Bytes, blocking) {
		return nil, nil
	}

	r := e.newRequestLocked(g)
	r.peer, r.buf, r.traffic, r.head, r.binding = p, b.Bytes, h.traffic, h, b.Synchronous
	r.want = pattern{int32(to), int32(tag)}
	r.status = Status{Source: g.rank, Tag: tag, Count: b.Count}
	if h.kind == frameOffer {
		put(&p.sends, h.transfer, r)
		if call == nil && h.slot == 0 {
			put(&g.lastOffers, to, r)
		}
		if p.queue.empty() && e.writeOrHoldLocked(p, &h, nil, false) {
			e.offeredLocked(r)
			return r, nil
		}
	}
	e.enqueueLocked(r)
	return r, nil
}

// gapLocked returns the error of a started send to p that has failed for want of a link.
// Until the program has seen that, a later message must not arrive in its place.
func (g *Group) gapLocked(p *peer) error {
	r := p.remote
	r.failedSends = slices.DeleteFunc(r.failedSends, func(h Handle) bool { return h.request.generation != h.generation })
	for _, h := range r.failedSends {
		if h.group == g {
			return h.request.err
		}
	}
	return nil
}

func (e *Engine) writeEagerLocked(p *peer, h *head, body []byte, blocking bool) bool {
	if p.remote != nil && !blocking {
		return e.sendInBurstLocked(p, h, body)
	}
	return e.writeLocked(p, h, body)
}

// followLocked notes that a user message to a member follows any before it.
func (g *Group) followLocked(to int) {
	if len(g.lastOffers) > 0 {
		delete(g.lastOffers, to)
	}
}

// isLast reports whether r is in its group's lastOffers.
func (r *request) isLast() bool { return r.group != nil && r.group.lastOffers[int(r.want.source)] == r }

// forgetOffer is for an offer that is over.
func (r *request) forgetOffer() {
	if r.isLast() {
		r.group.followLocked(int(r.want.source))
	}
	delete(r.peer.sends, r.head.transfer)
}

// prepareOfferLocked makes h an offer of b. One that gets no slot will go in chunks.
func (e *Engine) prepareOfferLocked(p *peer, h *head, b *Buffer, blocking bool) {
	e.output.transfers++
	h.kind, h.transfer, h.elements, h.size = frameOffer, e.output.transfers, int64(b.Count), int64(len(b.Bytes))
	if n := p.neighbor; n != nil {
		h.slot, h.address = uint32(e.output.slots.Open(n, h.transfer, blocking)), sys.Address(b.Bytes)
		h.flag = e.preferenceLocked(p, b.Bytes)
		e.offeringLocked()
	} else if e.config.Sizes.maySendAhead(p, h) {
		h.flag = sentAhead
		p.charge(h.traffic, len(b.Bytes))
	}
}

func (e *Engine) releaseSlotLocked(p *peer, h *head) {
	e.output.slots.Release(p.neighbor, int(h.slot), h.transfer)
}

// dequeueLocked takes back a frame that has not been written.
func (e *Engine) dequeueLocked(r *request) {
	p := r.peer
	p.queue.remove(&r.node)
	if r.head.usesBudget() {
		p.owed[r.traffic] -= len(r.buf) + messageOverhead
	}
	if r.head.kind == frameOffer {
		r.forgetOffer()
		e.releaseSlotLocked(p, &r.head)
	}
}

// onReplyLocked acts on the receiver's last word about an offer.
func (e *Engine) onReplyLocked(p *peer, h *head) {
	if e.mover.piece.kind == pushPiece && e.mover.piece.peer == p {
		e.settleLocked() // it may be about to use the slot
	}
	if p.sends[h.transfer].isService() { // its origin has given up
		e.settleLocked()
		if r := p.sends[h.transfer]; r != nil {
			e.endSendLocked(r)
			e.completeLocked(r, nil)
		}
		return
	}
	e.releaseSlotLocked(p, h)
	r := p.sends[h.transfer]
	if r == nil || r.state != offered && r.state != helping {
		return
	}
	var err error
	switch {
	case h.kind == frameReady:
		e.stopHelpingLocked(r)
		r.head.slot = 0
		if h.flag != 0 {
			r.moved = len(r.buf)
		}
		if p.remote != nil && r.head.traffic == collectiveTraffic {
			p.remote.readyFor = callOf(&r.head)
		}
		e.startStreamLocked(r)
		return
	case h.kind == frameRefused && !r.orphan:
		g, to := r.group, int(r.want.source)
		g.memberClosedLocked(to, Signature{})
		if r.state == done {
			return
		}
		err = g.goneErrorLocked(to)
	}
	e.endSendLocked(r)
	e.completeLocked(r, err)
}

func (e *Engine) startStreamLocked(r *request) {
	p := r.peer
	if p.streams.empty() {
		e.mover.senders.push(&p.sending, p)
		e.output.newcomer = true
	}
	r.state = streaming
	p.streams.push(&r.node, r)
}

// endSendLocked takes a send that has been offered out of every queue.
func (e *Engine) endSendLocked(r *request) {
	p := r.peer
	if r.state == streaming {
		p.streams.remove(&r.node)
		if p.streams.empty() {
			e.mover.senders.remove(&p.sending)
		}
	}
	e.stopHelpingLocked(r)
	r.forgetOffer()
}

// nextChunkLocked is the part of a stream to send next. An empty message has one
// empty chunk, so that it too arrives only if its sender goes through with it.
func (e *Engine) nextChunkLocked(r *request) []byte {
	limit := e.config.Sizes.Chunk
	if n := r.peer.neighbor; n != nil {
		parts, room := laneChunks, n.Out.Shape.BodyBytes
		most := room / parts
		if len(r.peer.receives) > 0 { // the peer has its own to send, and so is not idle meanwhile
			if r.head.flag != farChunks {
				most = min(most, e.host.Trays.Largest())
				parts = min(parts, len(r.buf)/most+1)
			} else if len(r.buf) <= room {
				parts, most = parts/2, most*2
			}
		}
		limit = min(limit, max((len(r.buf)+parts-1)/parts, smallestLaneChunk), most)
	}
	return r.buf[r.moved:min(r.moved+limit, len(r.buf))]
}

// sentLocked notes that size more bytes of a stream have gone. Every Chunk
// bytes it goes to the back, so that no message waits for the whole of another.
func (e *Engine) sentLocked(r *request, size int) {
	turn := r.moved / e.config.Sizes.Chunk
	r.moved += size
	switch {
	case r.moved == len(r.buf):
		e.endSendLocked(r)
		if r.head.isStreamedPut() {
			r.awaitAnswer()
			return
		}
		switch p := r.peer; {
		case r.head.kind != frameOffer:
		case p.remote != nil:
			p.remote.sent(r.head.traffic)
		case r.head.traffic == userTraffic:
			p.neighbor.Out.Mark()
		}
		e.completeLocked(r, nil)
	case r.moved/e.config.Sizes.Chunk != turn:
		r.peer.streams.toBack(&r.node)
	}
}
