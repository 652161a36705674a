package link

import (
	"encoding/binary"
	"errors"
)

// On the wire a frame is the lengths of its head and its body, four bytes each
// and little-endian, then the head and the body.
const (
	prefixSize = 8
	maxHead    = 120
	// MaxBody is the longest body that a frame may have.
	MaxBody = 1 << 20

	// readAhead is how much is read where a frame begins. More would take
	// bytes that could have gone straight to their receive.
	readAhead = 8 << 10
	// joinBelow is the size under which copying a body beats a gathered write.
	joinBelow = 2 << 10
)

// ErrBadFrame means that the peer announced a frame that breaks the limits.
var ErrBadFrame = errors.New("it sent a frame of an impossible size")

// A socket never blocks: with nothing to read or no room to write, it returns 0.
type socket interface {
	read(p []byte) (int, error)
	write(first, second []byte) (int, error)
	// wantRoom says whether room to write makes the stream ready.
	wantRoom(bool)
	close()
}

// A Stream is one connection, for one goroutine at a time.
type Stream struct {
	Owner  any
	socket socket

	out    []byte // scratch, and then what the socket did not take of the last frame
	unsent []byte // the end of out
	failed error  // of a write; reading reports it once all that came is read

	in         []byte
	start, end int // of the unread part of in

	// The frame being read, once its head is known.
	head      []byte
	headSpace [maxHead]byte
	remaining int // of its body
	peeked    int // of that, by the last Peek
}

// TryWrite sends a frame whole, now or at a later Flush. It reports false if
// an earlier one is still waiting for room.
func (s *Stream) TryWrite(head, body []byte) bool {
	if s.Flush(); len(s.unsent) > 0 || s.failed != nil {
		return false
	}
	s.out = binary.LittleEndian.AppendUint32(s.out[:0], uint32(len(head)))
	s.out = binary.LittleEndian.AppendUint32(s.out, uint32(len(body)))
	s.out = append(s.out, head...)
	if len(body) < joinBelow {
		s.out, body = append(s.out, body...), nil
	}
	var n int
	if n, s.failed = s.socket.write(s.out, body); s.failed != nil {
		return false
	}
	if n < len(s.out)+len(body) {
		skip := min(n, len(s.out))
		s.out = append(s.out, body[n-skip:]...)
		s.unsent = s.out[skip:]
		s.socket.wantRoom(true)
	}
	return true
}

// Flush sends more of a frame that was waiting, and reports whether it did.
func (s *Stream) Flush() bool {
	if len(s.unsent) == 0 || s.failed != nil {
		return false
	}
	var n int
	n, s.failed = s.socket.write(s.unsent, nil)
	if s.unsent = s.unsent[n:]; len(s.unsent) == 0 {
		s.socket.wantRoom(false)
	}
	return n > 0
}

// Peek returns the current frame's head, or nil if that has not all come; as
// much of the rest of its body as has; and how much of it is still missing.
func (s *Stream) Peek() (head, body []byte, missing int, err error) {
	if s.head == nil {
		unread := s.in[s.start:s.end]
		if len(unread) < prefixSize {
			return nil, nil, 0, nil
		}
		headSize, bodySize := binary.LittleEndian.Uint32(unread), binary.LittleEndian.Uint32(unread[4:])
		if headSize > maxHead || bodySize > MaxBody {
			return nil, nil, 0, ErrBadFrame
		}
		if len(unread) < prefixSize+int(headSize) {
			return nil, nil, 0, nil
		}
		s.head = append(s.headSpace[:0], unread[prefixSize:][:headSize]...)
		s.start += prefixSize + len(s.head)
		s.remaining = int(bodySize)
	}
	s.peeked = min(s.remaining, s.end-s.start)
	return s.head, s.in[s.start:][:s.peeked], s.remaining - s.peeked, nil
}

// Release drops the part of the body that Peek returned.
func (s *Stream) Release() {
	s.start += s.peeked
	s.consume(s.peeked)
}

func (s *Stream) consume(n int) {
	s.peeked = 0
	if s.remaining -= n; s.remaining == 0 {
		s.head = nil
	}
}

// Fill reads once from the socket. If Peek returned no body, room may be the
// place for what was missing, and the n bytes read there count as released.
// More says that the socket may hold more.
func (s *Stream) Fill(room []byte) (n int, more bool, err error) {
	direct := room != nil
	if !direct {
		unread := s.in[s.start:s.end]
		need := max(s.remaining, len(unread)+readAhead)
		if len(s.in) < need {
			s.in = make([]byte, need+readAhead)
		}
		s.start, s.end = 0, copy(s.in, unread)
		room = s.in[s.end:need]
	}
	n, err = s.socket.read(room)
	if n == 0 && s.failed != nil {
		return 0, false, s.failed
	}
	if direct {
		s.consume(n)
	} else {
		s.end += n
	}
	return n, n == len(room), err
}

// Close closes the connection. What Peek returned stays readable.
func (s *Stream) Close() { s.socket.close() }
