package engine

import (
	"github.com/shmcomm/shmcomm/internal/datatype"
)

// startReceive begins a receive. With allocate, b gives only the type.
func (g *Group) startReceive(t traffic, b *Buffer, allocate Allocator, from, tag int) *request {
	r := g.engine.newRequest(g)
	r.receive, r.traffic, r.want = true, t, pattern{int32(from), int32(tag)}
	r.buf, r.capacity, r.elements, r.allocate = b.Bytes, b.Count, b.Type, allocate
	g.receives++
	r.order = g.receives
	g.engine.post(r)
	return r
}

// post gives r the oldest message that it accepts, or leaves it waiting for one.
func (e *Engine) post(r *request) {
	g := r.group
	if g.err != nil {
		e.complete(r, g.err)
		return
	}
	queue := &g.queues[r.traffic]
	for queue.arrived.list.first != nil {
		m := queue.arrived.find(r.want)
		if m == nil {
			break
		}
		queue.arrived.remove(m)
		stands := e.claim(m.from, &m.head)
		if stands {
			e.deliver(r, m.from, &m.head, m.body)
		}
		m.recycle()
		if stands {
			return
		}
	}
	if g.absent > 0 {
		if err := g.goneError(int(r.want.source)); err != nil {
			e.complete(r, err)
			return
		}
	}
	r.state = posted
	queue.posted.add(r)
}

// onMessage matches an eager message or an offer, or keeps it for later.
func (e *Engine) onMessage(p *peer, h *head, body []byte) error {
	g := e.group(h.group)
	if g == nil || g.err != nil {
		e.refuse(g, p, h, len(body))
		return nil
	}
	if !g.sentBy(h, p) || h.tag < 0 || h.kind == frameOffer && (h.size < 0 || len(body) > 0 || p.offers[h.transfer] != nil) {
		return errBadFrame
	}
	queue := &g.queues[h.traffic]
	if r := queue.posted.find(h.source, h.tag); r != nil {
		if e.claim(p, h) {
			queue.posted.remove(r)
			e.deliver(r, p, h, body)
		}
		return nil
	}
	m := newMessage(len(body))
	m.head, m.from = *h, p
	copy(m.body, body)
	queue.arrived.add(m)
	if h.kind == frameOffer {
		put(&p.offers, h.transfer, m)
	}
	e.alert()
	return nil
}

// refuse disposes of a message that nothing will ever receive. If g is broken,
// the sender hears that from whoever broke it.
func (e *Engine) refuse(g *Group, p *peer, h *head, bodySize int) {
	if h.kind == frameEager {
		e.credit(p, h.traffic, bodySize)
	} else if g == nil || g.closed {
		e.reply(p, frameRefused, h)
	}
}

// deliver gives r the message that it matched.
func (e *Engine) deliver(r *request, p *peer, h *head, body []byte) {
	count, size := int(h.count), len(body)
	if h.kind == frameOffer {
		count, size = int(h.elements), int(h.size)
	}
	r.status = matchedStatus(h, count, size)
	err := r.admit(h, count, size)
	switch {
	case h.kind == frameEager:
		if err == nil {
			copy(r.buf, body)
		}
		e.credit(p, h.traffic, size)
		e.complete(r, err)
	case err != nil || size == 0:
		e.reply(p, frameTaken, h)
		e.complete(r, err)
	default:
		r.peer, r.head, r.moved = p, *h, 0
		if !e.startPull(r) {
			e.askForChunks(r)
		}
	}
}

// admit checks that r may take a message, and gives it a buffer if it has none.
func (r *request) admit(h *head, count, size int) error {
	if r.traffic == collectiveTraffic {
		g := r.group
		if h.call != *g.call {
			return g.disagreement(int(h.source), h.call)
		}
		if r.allocate == nil && (count != r.capacity || size != len(r.buf)) {
			return g.LengthMismatch(int(h.source), count, r.capacity)
		}
	} else if h.typeID|notNil != r.elements.ID || r.elements.Plain && size != count*r.elements.Size {
		return faultf(ErrMismatch, "rank %d sent %d × %s with tag %d, but this receive takes %s",
			h.source, count, datatype.Name(h.typeID|notNil), h.tag, r.elements.Type)
	}
	switch {
	case r.allocate != nil:
		if exceedsMemory(size) {
			return faultf(ErrTruncated, "rank %d sent %d bytes, more than this machine's memory", h.source, size)
		}
		r.buf = r.allocate(count, size)
	case count > r.capacity || size > len(r.buf):
		return faultf(ErrTruncated, "rank %d sent %d × %s with tag %d, but the buffer holds %d",
			h.source, count, r.elements.Type, h.tag, r.capacity)
	}
	return nil
}

func (e *Engine) askForChunks(r *request) {
	r.state, r.moved = receiving, 0
	put(&r.peer.receives, r.head.transfer, r)
	e.reply(r.peer, frameReady, &r.head)
}

// chunkRoom is where the next size bytes of a transfer belong, or nil if its
// receive has been given up.
func (p *peer) chunkRoom(transfer uint64, size int) (*request, []byte, error) {
	r := p.receives[transfer]
	if r == nil {
		return nil, nil, nil
	}
	if size > int(r.head.size)-r.moved {
		return nil, nil, errBadFrame
	}
	return r, r.buf[r.moved:][:size], nil
}

func (e *Engine) onChunk(p *peer, h *head, body []byte) error {
	r, room, err := p.chunkRoom(h.group, len(body))
	if r != nil {
		e.received(r, copy(room, body))
	}
	return err
}

// received notes that size more bytes are in r's buffer.
func (e *Engine) received(r *request, size int) {
	e.bulk++
	r.touched = true
	if r.moved += size; r.moved == int(r.head.size) {
		delete(r.peer.receives, r.head.transfer)
		e.complete(r, nil)
	}
}

// dropOffer forgets an unmatched offer, and reports whether there was one.
func (p *peer) dropOffer(transfer uint64) bool {
	m := p.offers[transfer]
	if m == nil {
		return false
	}
	m.queue.remove(m)
	m.recycle()
	return true
}

func (e *Engine) onRecall(p *peer, h *head) {
	if p.dropOffer(h.transfer) {
		e.reply(p, frameRecalled, h)
	}
}

func (e *Engine) onWithdraw(p *peer, h *head) {
	if p.dropOffer(h.transfer) {
		return
	}
	for _, r := range e.copies {
		if r.receive && r.peer == p && r.head.transfer == h.transfer {
			r.copy.withdrawn = true
		}
	}
	r := p.receives[h.transfer]
	switch {
	case r == nil:
	case r.touched:
		e.fail(r, e.cutShort(r))
	case r.cancelled != nil:
		e.fail(r, r.cancelled)
	default:
		// The offer crossed with this rank's answer, so r has matched nothing after all.
		delete(p.receives, h.transfer)
		r.peer, r.status = nil, Status{}
		e.post(r)
	}
}

// cutShort is the error of a receive whose sender gave up half way.
func (e *Engine) cutShort(r *request) error {
	g, source := r.group, int(r.head.source)
	if g.err != nil {
		return g.err
	}
	if err := g.goneError(source); err != nil {
		return err
	}
	return faultf(ErrPeerGone, "%s closed %s in the middle of a message", g.nameOf(source), g.name).blaming(r.peer)
}
