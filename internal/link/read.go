package link

import (
	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// readsPerTurn bounds how long one socket can hold the lock.
const readsPerTurn = 4

// Serve handles the frames that have come, and leaves longer work to a Job. It reports whether any had.
func (l *Link) Serve() bool {
	if !l.Open() {
		return false
	}
	if !l.writing && l.stream.Unsent() > 0 {
		l.setJobs(l.readable, true)
	}
	if l.reading {
		return false
	}
	l.network.reading = l
	handled, err := l.read()
	l.network.reading = nil
	if handled {
		l.Push()
	}
	if err != nil {
		l.fail(err)
	} else if handled && l.Open() {
		l.renewIfDue()
	}
	return handled
}

// peek parses the head of the stream's current frame into the network's. It returns nil if that has not all come.
func (l *Link) peek() (h *frame.Head, body []byte, missing int, err error) {
	raw, body, missing, err := l.stream.Peek()
	if raw == nil {
		return nil, nil, 0, err
	}
	h = &l.network.head
	if copy(sys.BytesOf(h), raw); !h.Valid(len(raw)) {
		return nil, nil, 0, frame.ErrBad
	}
	return h, body, missing, nil
}

// read stops at the rest of a chunk that can go straight from the socket to its buffer.
func (l *Link) read() (handled bool, err error) {
	stream := l.stream
	for reads := readsPerTurn; l.Open(); {
		h, body, missing, err := l.peek()
		if err != nil {
			return handled, err
		}
		chunk := h != nil && h.Kind == frame.Data // it can be handled in parts
		if h != nil && missing == 0 || chunk && len(body) > 0 {
			stream.Release() // first, so that an answer acknowledges it
			if err := l.handle(h, body); err != nil {
				return true, err
			}
			handled = true
			continue
		}
		if chunk && !l.readFailed {
			room, err := l.network.Reader.RoomLocked(l, h.ID, missing)
			if room != nil {
				l.setJobs(true, l.flushable)
			}
			if room != nil || err != nil {
				return handled, err
			}
		}
		if reads == 0 {
			break
		}
		_, more, err := stream.Fill(nil)
		if err != nil {
			return handled, err
		}
		if reads--; !more {
			reads = 0
		}
	}
	return handled, nil
}

func (l *Link) handle(h *frame.Head, body []byte) error {
	switch h.Kind {
	case frame.Hello:
		if len(body) > 0 {
			return l.takeFlight(body)
		}
		if l.state == unconfirmed {
			l.state = up
			l.network.Observer.LinkedLocked(l, false)
		}
		return nil
	case frame.Ack:
		return nil
	case frame.Bye:
		l.heardBye = true
	case frame.Eager, frame.Data:
		if h.Traffic != frame.Unmatched {
			l.oweAck()
		}
	}
	return l.network.Reader.HandleLocked(l, h, body)
}
