package link

import (
	"encoding/binary"
	"io"

	"github.com/shmcomm/shmcomm/internal/frame"
)

// readAhead is how much is read where a frame begins. More would take bytes
// that could have gone straight to their receive. But a frame is often like the
// last, so if that one came through the buffer, up to repeatUpTo, one read takes as much again.
const (
	readAhead  = 8 << 10
	repeatUpTo = 128 << 10
)

// inbound is the state of a stream's reading half.
type inbound struct {
	held       buffer
	start, end int   // of the unread part of held
	err        error // what Fill has returned, and will from now on

	// The frame being read, once its head is known.
	head      []byte
	headSpace [maxHead]byte
	remaining int // bytes of its body that have not been released
	peeked    int // how many of those the last Peek returned

	expected int // the likely length of the next frame's body
}

func (in *inbound) unread() []byte { return in.held.bytes[in.start:in.end] }

// Peek returns the current frame's head, or nil if that has not all come; as
// much of the rest of its body as has; and how much of it is still missing.
// The slices are valid until the next Fill, or the first Peek after Release.
func (s *Stream) Peek() (head, body []byte, missing int, err error) {
	in := &s.in
	if in.head == nil {
		unread := in.unread()
		if len(unread) < prefixSize {
			in.shrink()
			return nil, nil, 0, nil
		}
		headSize, bodySize := unread[0], binary.LittleEndian.Uint32(unread[4:])
		if headSize > maxHead || bodySize > MaxBody {
			return nil, nil, 0, frame.ErrBad
		}
		if len(unread) < prefixSize+int(headSize) {
			return nil, nil, 0, nil
		}
		sent, count := s.sent.Load(), uint64(binary.LittleEndian.Uint32(unread)>>8)
		s.acknowledged.Store(sent - (sent-count)&countMask)
		in.head = append(in.headSpace[:0], unread[prefixSize:][:headSize]...)
		in.start += prefixSize + len(in.head)
		in.remaining, in.expected = int(bodySize), 0
		if bodySize <= repeatUpTo {
			in.expected = int(bodySize)
		}
	}
	in.peeked = min(in.remaining, len(in.unread()))
	return in.head, in.unread()[:in.peeked], in.remaining - in.peeked, nil
}

// shrink gives back a large buffer that is empty, since the link may now go idle.
func (in *inbound) shrink() {
	if in.start == in.end && len(in.held.bytes) > bufferSize(0) {
		in.held.giveBack()
		in.start, in.end = 0, 0
	}
}

// Release drops the part of the body that Peek returned.
// Precondition: the last Peek returned a head.
func (s *Stream) Release() {
	s.in.start += s.in.peeked
	s.consume(s.in.peeked)
}

// consume counts n bytes of the body as released, and ends the frame at its last.
func (s *Stream) consume(n int) {
	in := &s.in
	in.peeked = 0
	in.remaining -= n
	if in.remaining == 0 {
		in.head = nil
		s.received.Add(1)
	}
}

// Fill reads once from the socket. With a nil room it reads for the next Peek.
// Otherwise it reads into room, and those n bytes count as released; that needs
// all of the body that came to have been released, and room to be no longer than
// what is missing. More says that the socket may hold more.
//
// Once Fill has returned an error, it always returns that error.
func (s *Stream) Fill(room []byte) (n int, more bool, err error) {
	in := &s.in
	if in.err != nil {
		return 0, false, in.err
	}
	direct := room != nil
	if !direct {
		room = in.makeRoom()
	}
	n, in.err = s.read(room)
	if in.err != nil {
		return 0, false, in.err
	}
	if direct {
		s.consume(n)
		in.expected = 0
	} else {
		in.end += n
	}
	return n, n == len(room), nil
}

// makeRoom moves the unread bytes to the start of a buffer that can hold the
// rest of the frame, and returns the space after them.
func (in *inbound) makeRoom() []byte {
	unread := in.unread()
	need := max(in.remaining, len(unread)+readAhead)
	if len(unread) == 0 && in.head == nil {
		need += in.expected
	}
	var outgrown buffer
	if len(in.held.bytes) < need {
		outgrown, in.held = in.held, borrow(need)
	}
	copy(in.held.bytes, unread)
	outgrown.giveBack()
	in.start, in.end = 0, len(unread)
	return in.held.bytes[in.end:need]
}

// read reports a failed write once there is nothing left to read.
func (s *Stream) read(p []byte) (n int, err error) {
	// Loaded first, so that bytes which came before the failure are not skipped.
	writeErr := s.writeErr.Load()
	if s.encryption != nil {
		n, err = s.encryption.read(p)
	} else {
		n, err = s.socket.read(p)
	}
	if err == io.EOF {
		s.writing.Lock()
		writeErr = s.writeErr.Load()
		s.writing.Unlock()
	}
	if n == 0 && writeErr != nil {
		return 0, *writeErr
	}
	return n, err
}
