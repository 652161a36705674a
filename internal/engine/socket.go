package engine

// hasRoom reports whether a frame may be written now.
func (r *remote) hasRoom() bool { return r.state == up && r.stream.Unsent() == 0 }

func (e *Engine) writeLinkLocked(p *peer, h *head, body []byte) bool {
	r := p.remote
	switch {
	case r.saidBye:
		return true // bytes after the goodbye would make the peer reset, not hang up
	case !r.hasStream():
		e.connectLocked(p)
		return e.closing.announced
	case !r.hasRoom() && !(r.state == unconfirmed && r.leaving):
		return false
	}
	written := r.stream.TryWrite(h.bytes(), body)
	if written {
		r.saidBye = h.kind == frameBye
		r.wrote(h)
	}
	e.noteUnsentLocked(r)
	return written
}

// noteUnsentLocked follows a write. The call that made it may return without
// waiting, and the porter may be resting.
func (e *Engine) noteUnsentLocked(r *remote) {
	if r.stream.Unsent() > 0 {
		e.startTickingLocked(true)
	}
}

// pollSocketsLocked serves the links that are ready, and reports whether any was.
func (e *Engine) pollSocketsLocked() bool {
	if e.network == nil || e.closing.left {
		return false
	}
	ready := e.network.poller.Ready()
	for _, stream := range ready {
		e.serveLinkLocked(stream.Owner.(*peer))
	}
	return len(ready) > 0
}

func (e *Engine) serveLinkLocked(p *peer) {
	r := p.remote
	if !r.hasStream() {
		return
	}
	if !p.writing && r.stream.Unsent() > 0 {
		e.leaveToMoverLocked(p, &r.flushable)
	}
	if r.reading {
		return
	}
	err := e.readLinkLocked(p)
	e.pushAnswersLocked(p)
	if err != nil {
		e.linkFailedLocked(p, err)
	}
}

// leaveToMoverLocked sets one of the link's marks for the mover.
func (e *Engine) leaveToMoverLocked(p *peer, mark *bool) {
	if r := p.remote; !r.readable && !r.flushable {
		e.mover.sockets.push(&r.queued, p)
	}
	*mark = true
}

// readsPerTurn bounds how long one socket can hold the lock.
const readsPerTurn = 4

// readLinkLocked handles what has arrived from p, up to a chunk that a receive is waiting for.
func (e *Engine) readLinkLocked(p *peer) error {
	r := p.remote
	stream := r.stream
	var h head
	for reads := readsPerTurn; r.hasStream(); {
		raw, body, missing, err := stream.Peek()
		if err == nil && raw != nil {
			err = h.parse(raw)
		}
		if err != nil {
			return err
		}
		chunk := raw != nil && h.kind == frameChunk // it can be handled in parts
		if raw != nil && missing == 0 || chunk && len(body) > 0 {
			if err := e.handleLocked(p, &h, body); err != nil {
				return err
			}
			stream.Release()
			continue
		}
		if chunk && !r.readFailed {
			receive, _, err := p.chunkRoom(h.group, missing)
			if receive != nil {
				e.leaveToMoverLocked(p, &r.readable)
			}
			if receive != nil || err != nil {
				return err
			}
		}
		if reads == 0 {
			return nil
		}
		reads--
		_, more, err := stream.Fill(nil)
		if err != nil {
			return err
		}
		if !more {
			reads = 0
		}
	}
	return nil
}

// chooseSocketLocked makes the work that serveLinkLocked left for the mover its piece.
func (e *Engine) chooseSocketLocked() bool {
	m := &e.mover
	for !m.sockets.empty() {
		p := m.sockets.first.item
		r := p.remote
		// If both are due they take turns, so that neither direction starves.
		flush := r.flushable && (!r.readable || r.readLast)
		r.readLast = !flush
		r.readable, r.flushable = r.readable && flush, r.flushable && !flush
		m.sockets.remove(&r.queued)
		if r.readable || r.flushable {
			m.sockets.push(&r.queued, p)
		}
		if flush {
			p.writing = true
			m.piece = piece{kind: flushPiece, peer: p}
			return true
		}
		if receive, room := p.socketRoom(); receive != nil {
			r.reading = true
			m.piece = piece{kind: fromSocketPiece, request: receive, peer: p, dst: room}
			return true
		}
	}
	return false
}

// socketRoom is where the rest of the chunk that is being read belongs. The
// request is nil if there is no such chunk any more.
func (p *peer) socketRoom() (*request, []byte) {
	var h head
	raw, body, missing, _ := p.remote.stream.Peek()
	if raw == nil || h.parse(raw) != nil || h.kind != frameChunk || len(body) > 0 || missing == 0 {
		return nil, nil
	}
	r, room, _ := p.chunkRoom(h.group, missing)
	return r, room
}
