package engine

import (
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// startReceiveLocked begins a receive. Call is nil unless it is part of a
// collective. With allocate, b gives only the type.
func (g *Group) startReceiveLocked(call *Signature, b *Buffer, allocate Allocator, from, tag int) *request {
	r := g.engine.newRequestLocked(g)
	if call != nil {
		r.traffic, r.call = collectiveTraffic, call
	}
	r.allocate = allocate
	r.describe(b.Bytes, b.Count, b.Type, from, tag)
	g.postLocked(r)
	return r
}

// describe makes a new request a receive.
func (r *request) describe(data []byte, count int, elements *datatype.Info, from, tag int) {
	r.receive, r.want = true, pattern{int32(from), int32(tag)}
	r.buf, r.capacity, r.elements = data, count, elements
}

func (g *Group) postLocked(r *request) {
	q := &g.queues[r.traffic]
	r.order = q.nextOrder()
	if g.err == nil && g.absence.count == 0 && q.arrivals.list.empty() {
		r.state = posted
		q.receives.addNewest(r)
	} else {
		g.engine.seekLocked(r)
	}
}

// seekLocked gives r the oldest message that it accepts, or leaves it waiting for one.
func (e *Engine) seekLocked(r *request) {
	g, q := r.group, r.queue()
	if g.err != nil {
		e.completeLocked(r, g.err)
		return
	}
	for !q.arrivals.list.empty() {
		m := q.arrivals.find(r.want)
		if m == nil {
			break
		}
		if m.head.isSentAhead() {
			e.settleLocked() // that may fill it, and so make it eager
		}
		q.arrivals.remove(m)
		stands, body := m.from.claim(&m.head), m.body
		if m.head.isSentAhead() {
			body = e.takeOverLocked(m)
		}
		if stands {
			e.deliverLocked(r, m.from, &m.head, body)
		}
		m.recycle()
		if stands {
			return
		}
	}
	if g.absence.count > 0 {
		if err := r.unmatchedErrorLocked(); err != nil {
			e.completeLocked(r, err)
			return
		}
	}
	r.state = posted
	q.receives.add(r)
}

// claim reports whether a message from p still stands, and keeps it from being withdrawn.
func (p *peer) claim(h *head) bool {
	return h.kind != frameOffer || h.slot == 0 || p.neighbor == nil || p.neighbor.Slot(int(h.slot), h.transfer).Claim()
}

// onMessageLocked matches an eager message or an offer, or keeps it for later.
func (e *Engine) onMessageLocked(p *peer, h *head, body []byte) error {
	kept := len(body)
	if h.isSentAhead() {
		if p.remote == nil || h.traffic != collectiveTraffic || !e.config.Sizes.fitsAhead(h) {
			return errBadFrame
		}
		kept = int(h.size)
	}
	g := e.groups.find(h.group)
	if g == nil || g.err != nil {
		e.refuseLocked(g, p, h, kept)
		return nil
	}
	isOffer := h.kind == frameOffer
	if !g.sentBy(h, p) || h.tag < 0 || isOffer && (len(body) > 0 || p.offers[h.transfer] != nil || p.receives[h.transfer] != nil) {
		return errBadFrame
	}
	q := &g.queues[h.traffic]
	if r := q.receives.find(h.source, h.tag); r != nil {
		if p.claim(h) {
			q.receives.remove(r)
			e.deliverLocked(r, p, h, body)
		}
		return nil
	}
	m := newMessage(kept)
	m.head, m.from = *h, p
	copy(m.body, body)
	q.arrivals.add(m)
	if isOffer {
		put(&p.offers, h.transfer, m)
	}
	if h.isSentAhead() {
		e.startFillingLocked(m)
	}
	if !q.probes.list.empty() {
		e.answerProbesLocked(q, h)
	}
	return nil
}

// refuseLocked disposes of a message that nothing will ever receive. G is nil
// if it was closed long ago.
func (e *Engine) refuseLocked(g *Group, p *peer, h *head, bodySize int) {
	if g != nil && h.traffic == collectiveTraffic && g.sentBy(h, p) {
		g.compareLocked(int(h.source), h.call)
	}
	switch {
	case h.usesBudget():
		e.creditLocked(p, h.traffic, bodySize)
	case e.news.aborted == nil: // else the sender will hear of that
		if g != nil && g.sentBy(h, p) {
			g.tellCauseLocked(int(h.source))
		}
		e.replyLocked(p, frameRefused, h)
	}
}

// deliverLocked gives r the message that it matched. Of one that was sent ahead, body is what has come.
func (e *Engine) deliverLocked(r *request, p *peer, h *head, body []byte) {
	count, size := h.extent(body)
	q := r.queue()
	q.noteMatch(r.order, h.source, h.tag)
	r.status = matchedStatus(h, count, size)
	err := r.admit(h, count, size)
	if h.usesBudget() {
		e.creditLocked(p, h.traffic, size)
	}
	switch {
	case h.kind == frameLost:
		r.peer, r.head = p, *h
		e.completeLocked(r, e.cutShortLocked(r))
	case h.kind == frameEager:
		if err == nil {
			if r.allocate != nil {
				r.buf = r.allocate(count, size)
			}
			copy(r.buf, body)
		}
		e.completeLocked(r, err)
	case err != nil && (h.slot != 0 || h.traffic == collectiveTraffic): // the offer stands for good
		e.replyLocked(p, frameTaken, h)
		e.completeLocked(r, err)
	default:
		r.peer, r.head, r.moved, r.err = p, *h, 0, err
		put(&p.receives, h.transfer, r)
		if r.want.source == AnySource {
			r.tentative = true
			q.tentative.push(&r.byKey, r)
		}
		switch {
		case err != nil:
			e.askForNothingLocked(r)
		case h.isSentAhead():
			e.receiveAheadLocked(r, body)
		case r.allocate == nil:
			e.startTransferLocked(r)
		default:
			r.state = allocating
			e.mover.allocations.push(&r.node, r)
		}
	}
}

// admit checks that r may take a message.
func (r *request) admit(h *head, count, size int) error {
	if r.call != nil {
		if h.call.Digest != r.call.Digest {
			return &strayMessage{int(h.source), h.call}
		}
		if r.allocate == nil && (count != r.capacity || size != len(r.buf)) {
			return &LengthError{Member: int(h.source), Sent: count, Expected: r.capacity}
		}
	} else if h.typeID|notNil != r.elements.ID || r.elements.Plain && size != count*r.elements.Size {
		return fault.New(fault.ErrMismatch, "rank %d sent %d × %s with tag %d, but this receive takes %s%s",
			h.source, count, datatype.Name(h.typeID|notNil), h.tag, r.elements.Type, datatype.Difference(h.typeID|notNil, r.elements.ID))
	}
	switch {
	case r.allocate != nil:
		if exceedsMemory(size) {
			return fault.New(fault.ErrTruncated, "rank %d sent %d bytes, more than this machine's memory", h.source, size)
		}
	case count > r.capacity || size > len(r.buf):
		return fault.New(fault.ErrTruncated, "rank %d sent %d × %s with tag %d, but the buffer holds %d",
			h.source, count, r.elements.Type, h.tag, r.capacity)
	}
	return nil
}

// startTransferLocked fetches the offer that r has matched into r's buffer.
func (e *Engine) startTransferLocked(r *request) {
	r.way = untimed
	if !e.startPullLocked(r) {
		e.askForChunksLocked(r)
	}
}

func (e *Engine) askForChunksLocked(r *request) {
	r.state = receiving
	e.replyLocked(r.peer, frameReady, &r.head)
}

// askForNothingLocked is for a receive that cannot take the offer it has matched. The sender
// may have withdrawn that already, so r fails only when an empty chunk shows that it has not.
func (e *Engine) askForNothingLocked(r *request) {
	r.state, r.way, r.head.size = receiving, untimed, 0
	e.notifyLocked(r.peer, &head{envelope: envelope{kind: frameReady}, transfer: r.head.transfer, flag: 1}, nil)
}

// endReceiveLocked takes a receive that is not pulling out of every queue.
func (e *Engine) endReceiveLocked(r *request) {
	if r.state == allocating {
		e.mover.allocations.remove(&r.node)
	}
	r.endTentative()
	delete(r.peer.receives, r.head.transfer)
}

// touch notes that r's buffer may have changed, so that it can never match another message.
func (r *request) touch() {
	r.touched = true
	r.endTentative()
}

func (r *request) endTentative() {
	if r.tentative {
		r.tentative = false
		r.queue().tentative.remove(&r.byKey)
	}
}

// chunkRoom is where the next size bytes of a transfer belong. The request is
// nil if its receive has been given up.
func (p *peer) chunkRoom(transfer uint64, size int) (*request, []byte, error) {
	r := p.receives[transfer]
	if r == nil {
		return nil, nil, nil
	}
	if r.state != receiving || size > int(r.head.size)-r.moved {
		return nil, nil, errBadFrame
	}
	return r, r.buf[r.moved:][:size], nil
}

// onChunkLocked takes a chunk, or part of one, without leaving it to the mover.
func (e *Engine) onChunkLocked(p *peer, h *head, body []byte) error {
	if h.group >= answerBit && p.writing && p.receives[h.group] == nil {
		e.settleLocked() // the last chunk of the put that this answers may have yet to be booked
	}
	r, room, err := p.chunkRoom(h.group, len(body))
	if r != nil {
		e.receivedLocked(r, copy(room, body))
	}
	return err
}

// receivedLocked notes that size more bytes are in r's buffer.
func (e *Engine) receivedLocked(r *request, size int) {
	r.touch()
	r.moved += size
	if r.moved == int(r.head.size) {
		e.recordPaceLocked(r)
		e.chunksCameLocked()
		if r.head.kind == frameOffer {
			e.oweAckLocked(r.peer)
		}
		e.endReceiveLocked(r)
		if r.isService() {
			e.streamedInLocked(r)
		} else if r.orphan {
			r.filled()
		}
		e.completeLocked(r, r.err)
	}
}

// cutShortLocked is the error of a receive that has matched a message whose sender gave up.
func (e *Engine) cutShortLocked(r *request) error {
	g, source := r.group, int(r.head.source)
	if g.err != nil {
		return g.err
	}
	err := g.goneErrorLocked(source)
	if err == nil {
		err = fault.New(fault.ErrPeerGone, "%s has closed %s", g.nameOf(source), g.name).Blaming(r.peer.culprit())
	}
	if r.traffic == userTraffic && r.head.kind != frameAccess {
		return fault.Amplified(err, ", and its message with tag %d is lost, since the send had not finished", r.head.tag)
	}
	return err
}
