package link

import "encoding/binary"

// joinBelow is the size under which copying a body beats a gathered write.
const joinBelow = 2 << 10

// outbound is the state of a stream's writing half.
type outbound struct {
	front  []byte // scratch for a frame's prefix and head, and its body if that is small
	unsent []byte // what the socket did not take of the last frame
	held   buffer // where unsent lies
}

// TryWrite sends a frame whole, now or at a later Flush, and keeps neither
// slice. It reports false if an earlier frame still waits for room, or if a
// write has failed. Precondition: head and body are within the limits of a frame.
func (s *Stream) TryWrite(head, body []byte) bool {
	s.Flush()
	if s.Unsent() > 0 || s.writeErr.Load() != nil {
		return false
	}
	out := &s.out
	out.front = binary.LittleEndian.AppendUint32(out.front[:0], uint32(len(head)))
	out.front = binary.LittleEndian.AppendUint32(out.front, uint32(len(body)))
	out.front = append(out.front, head...)
	if len(body) < joinBelow {
		out.front = append(out.front, body...)
		body = nil
	}
	n, ok := s.write(out.front, body)
	if ok && n < len(out.front)+len(body) {
		ofFront := min(n, len(out.front))
		out.keep(out.front[ofFront:], body[n-ofFront:])
		s.socket.wantRoom(true)
	}
	return ok
}

// keep copies the rest of a frame for Flush. Precondition: nothing is unsent.
func (out *outbound) keep(front, body []byte) {
	out.held = borrow(len(front) + len(body))
	out.unsent = append(append(out.held.bytes[:0], front...), body...)
}

// Flush sends more of a frame that was waiting, and reports whether it did.
func (s *Stream) Flush() bool {
	if s.Unsent() == 0 || s.writeErr.Load() != nil {
		return false
	}
	out := &s.out
	n, _ := s.write(out.unsent, nil)
	out.unsent = out.unsent[n:]
	if len(out.unsent) == 0 {
		out.unsent = nil
		out.held.giveBack()
		s.socket.wantRoom(false)
	}
	return n > 0
}

// Unsent is how many bytes wait for Flush. Once a write has failed, it no longer falls.
func (s *Stream) Unsent() int { return len(s.out.unsent) }

// write leaves any error for Fill to report.
func (s *Stream) write(first, second []byte) (n int, ok bool) {
	s.writing.Lock()
	defer s.writing.Unlock()
	n, err := s.socket.write(first, second)
	if err != nil {
		s.writeErr.Store(new(err))
	}
	return n, err == nil
}
