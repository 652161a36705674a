package link

import "encoding/binary"

const (
	// joinBelow is the size under which copying a body beats a gathered write.
	joinBelow = 2 << 10
	// holdUpTo is about what the kernel sends as one packet, so that holding more saves little.
	holdUpTo = 60 << 10
)

// outbound is the state of a stream's writing half. Frames and unsent are never both in use.
type outbound struct {
	front  []byte // scratch for a frame's prefix and head, and its body if that is small
	frames []byte // whole ones that wait for the next write
	unsent []byte // what the socket did not take of the last write
	held   buffer // where frames or unsent lies
}

// appendFront counts a frame as sent, and appends its prefix and its head.
func (s *Stream) appendFront(to, head []byte, bodySize int) []byte {
	s.sent.Add(1)
	to = binary.LittleEndian.AppendUint32(to, uint32(len(head))|uint32(s.received.Load())<<8)
	to = binary.LittleEndian.AppendUint32(to, uint32(bodySize))
	return append(to, head...)
}

func (s *Stream) canWrite() bool { return s.Unsent() == 0 && !s.failed() }

// Hold copies a frame, to go in one write with the next that is sent, or at Push.
// It reports false if too much would be held, and whenever TryWrite would.
func (s *Stream) Hold(head, body []byte) bool {
	out := &s.out
	if !s.canWrite() || len(out.frames)+prefixSize+len(head)+len(body) > holdUpTo {
		return false
	}
	if out.frames == nil {
		out.held = borrow(holdUpTo + prefixSize + maxHead + joinBelow) // with room for the front of the next
		out.frames = out.held.bytes[:0]
	}
	out.frames = append(s.appendFront(out.frames, head, len(body)), body...)
	return true
}

// Holds reports whether frames wait for Push.
func (s *Stream) Holds() bool { return s.out.frames != nil }

// Push sends the frames that are held, now or at a later Flush.
func (s *Stream) Push() {
	if s.Holds() {
		s.send(s.out.frames, nil)
	}
}

// TryWrite sends a frame whole, now or at a later Flush, and keeps neither
// slice. It reports false if an earlier frame still waits for room, or if a
// write has failed. Precondition: head and body are within the limits of a frame.
func (s *Stream) TryWrite(head, body []byte) bool {
	s.Flush()
	if !s.canWrite() {
		return false
	}
	out := &s.out
	front := out.frames
	if front == nil {
		front = out.front[:0]
	}
	front = s.appendFront(front, head, len(body))
	if len(body) < joinBelow {
		front, body = append(front, body...), nil
	}
	if out.frames == nil {
		out.front = front
	}
	return s.send(front, body)
}

// send writes front, which begins with whatever is held, and body.
func (s *Stream) send(front, body []byte) bool {
	out := &s.out
	emptied := out.held
	out.frames, out.held = nil, buffer{}
	if s.encryption != nil {
		s.sendEncrypted(front, body)
	} else {
		s.sendPlain(front, body)
	}
	emptied.giveBack()
	if len(out.unsent) > 0 {
		s.socket.wantRoom(true)
	} else {
		out.giveBack()
	}
	return !s.failed()
}

// sendPlain leaves what the socket does not take in unsent, for Flush.
func (s *Stream) sendPlain(front, body []byte) {
	n := s.write(front, body)
	if out, rest := &s.out, len(front)+len(body)-n; rest > 0 && !s.failed() {
		ofFront := min(n, len(front))
		out.held = borrow(rest)
		out.unsent = append(append(out.held.bytes[:0], front[ofFront:]...), body[n-ofFront:]...)
	}
}

func (out *outbound) giveBack() {
	out.unsent = nil
	out.held.giveBack()
}

// Flush sends more of what was waiting for room, and reports whether it did.
func (s *Stream) Flush() bool {
	if s.Unsent() == 0 || s.failed() {
		return false
	}
	out := &s.out
	n := s.write(out.unsent, nil)
	if out.unsent = out.unsent[n:]; len(out.unsent) == 0 {
		out.giveBack()
		s.socket.wantRoom(false)
	}
	return n > 0
}

// Unsent is how many bytes wait for Flush. Once a write has failed, it no longer falls.
func (s *Stream) Unsent() int { return len(s.out.unsent) }

func (s *Stream) write(first, second []byte) int {
	s.writing.Lock()
	defer s.writing.Unlock()
	n, err := s.socket.write(first, second)
	if err != nil {
		s.failWrite(err)
	}
	return n
}

// failWrite leaves err for Fill to report.
func (s *Stream) failWrite(err error) {
	s.writeErr.Store(new(err))
	s.socket.wantRoom(true) // after a shortage, nothing else would make the stream ready
}

func (s *Stream) failed() bool { return s.writeErr.Load() != nil }
