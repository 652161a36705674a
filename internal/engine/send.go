package engine

import (
	"bytes"
	"math"
)

// startSend begins a send to a member of g. It returns no request if the
// message has already gone, or cannot go.
func (g *Group) startSend(t traffic, b *Buffer, to, tag int) (*request, error) {
	e, p := g.engine, g.members[to]
	cost := len(b.Bytes) + messageOverhead
	if g.err == nil && (e.hasNews() || p.owed[t]+cost > e.config.Sizes.Budget) {
		e.poll() // for the news, or for credit
	}
	if g.err != nil {
		return nil, g.err
	}
	if g.absent > 0 {
		if err := g.goneError(to); err != nil {
			return nil, err
		}
	}

	var h head
	h.group, h.tag, h.source, h.traffic = g.id, int32(tag), int32(g.rank), t
	if t == userTraffic {
		if h.typeID = b.Type.ID; b.Nil {
			h.typeID &^= notNil
		}
	} else {
		h.call = *g.call
	}
	p.sentTo = true
	eager := len(b.Bytes) <= e.eagerLimit(p) && p.owed[t]+cost <= e.config.Sizes.Budget && uint64(b.Count) <= math.MaxUint32
	if eager {
		h.count = uint32(b.Count)
		p.owed[t] += cost
		if p.queue.first == nil && e.write(p, &h, b.Bytes) {
			return nil, nil
		}
	}

	r := e.newRequest(g)
	r.peer, r.buf, r.traffic, r.head = p, b.Bytes, t, h
	r.want = pattern{int32(to), int32(tag)}
	r.status = Status{Source: g.rank, Tag: tag, Count: b.Count}
	if !eager {
		e.prepareOffer(r, b.Count)
		if p.queue.first == nil && e.write(p, &r.head, nil) {
			r.state = offered
			return r, nil
		}
	}
	e.enqueue(r)
	return r, nil
}

func (e *Engine) eagerLimit(p *peer) int {
	if p.link != nil {
		return e.config.Sizes.EagerRemote
	}
	return min(e.config.Sizes.EagerLocal, p.shape.MaxBody())
}

func (e *Engine) prepareOffer(r *request, count int) {
	e.transfers++
	h := &r.head
	h.kind, h.transfer, h.elements, h.size = frameOffer, e.transfers, int64(count), int64(len(r.buf))
	if r.peer.link == nil {
		e.openSlot(r)
	}
	put(&r.peer.sends, h.transfer, r)
}

// onReply acts on the receiver's last word about an offer.
func (e *Engine) onReply(p *peer, h *head) {
	e.slots.release(p, h)
	r := p.sends[h.transfer]
	if r == nil || r.state != offered && r.state != helping {
		return
	}
	if h.kind == frameReady {
		e.stopCopying(r)
		r.state, r.moved, r.head.slot = streaming, 0, 0
		p.streams.push(&r.node, r)
		e.addToBacklog(p)
		return
	}
	var err error
	if h.kind == frameRecalled {
		err = r.cancelled
	} else if h.kind == frameRefused && r.group != nil {
		g, rank := r.group, int(r.want.source)
		g.memberClosed(rank, &Call{})
		if r.state == done {
			return
		}
		err = g.goneError(rank)
	}
	e.endSend(r)
	e.complete(r, err)
}

// endSend takes a send that has been offered out of every queue.
func (e *Engine) endSend(r *request) {
	if r.state == streaming {
		r.peer.streams.remove(&r.node)
	}
	e.stopCopying(r)
	delete(r.peer.sends, r.head.transfer)
}

// sendChunks sends up to a Chunk more of r.
func (e *Engine) sendChunks(r *request) {
	p, limit := r.peer, e.config.Sizes.Chunk
	end := min(len(r.buf), r.moved+limit)
	if p.link == nil {
		// In several parts, so that the two ranks copy at the same time.
		limit = min(max(len(r.buf)/laneChunks, smallestLaneChunk), p.shape.BodyBytes/laneChunks)
	}
	var h head
	h.kind, h.group = frameChunk, r.head.transfer
	for r.moved < end {
		part := r.buf[r.moved:min(end, r.moved+limit)]
		if !e.write(p, &h, part) {
			return
		}
		e.bulk++
		r.moved += len(part)
	}
	if r.moved == len(r.buf) {
		e.endSend(r)
		e.complete(r, nil)
	}
}

// cancelSend ends r with cause if it can do so at once and none of the message
// is delivered.
func (e *Engine) cancelSend(r *request, cause error) {
	if r.state == queued || r.state == offered && e.withdraw(r) {
		e.fail(r, cause)
	}
}

// detach completes a send whose receiver has begun to take it but has stalled.
// The rest goes from a copy, so that the message still arrives whole.
func (e *Engine) detach(r *request) {
	if !e.abandon(r) {
		e.endSend(r)
		e.complete(r, nil)
		return
	}
	e.stopCopying(r)
	rest := e.newRequest(nil)
	rest.peer, rest.head, rest.state, rest.moved = r.peer, r.head, r.state, r.moved
	rest.buf, rest.orphan = bytes.Clone(r.buf), true
	if r.state == streaming {
		r.peer.streams.insertBefore(&r.node, &rest.node, rest)
	}
	e.endSend(r)
	e.complete(r, nil)
	r.peer.sends[rest.head.transfer] = rest
	rest.started = true
	e.pending++
	e.startTicking()
}
