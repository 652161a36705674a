package link

import (
	"io"
	"os"
	"sync/atomic"
)

// recordBatch is the most of a body that is encrypted for one system call, and about the
// most that one reads. So the peer decrypts one part of a longer body while the next is encrypted.
const recordBatch = 8 * recordCapacity

// errNothingYet ends a session's read that would block. Any error but a timeout
// would end the session too.
var errNothingYet = os.ErrDeadlineExceeded

// An encryption runs TLS sessions, one after another, over a socket that never
// blocks. It holds a buffer only while records are on their way through it.
type encryption struct {
	// Where each half goes when it leaves its session; see renew.go.
	nextIn, nextOut atomic.Pointer[encryptedConn]

	// The reading half.
	socket  socket
	in      *encryptedConn
	held    buffer
	unread  []byte // records in held that the session has yet to take
	drained bool   // the read in progress has emptied the socket
	err     error

	out *encryptedConn // the writing half
}

func newEncryption(c *encryptedConn, socket socket) *encryption {
	e := &encryption{socket: socket, in: c, out: c}
	e.adopt(c)
	e.nextOut.Store(c)
	return e
}

// adopt makes c the newest session, and has it read the socket's records.
func (e *encryption) adopt(c *encryptedConn) {
	c.carrier.source = func(p []byte) (int, error) {
		if !e.fetch() {
			return 0, errNothingYet
		}
		n := copy(p, e.unread)
		e.unread = e.unread[n:]
		return n, nil
	}
	e.nextIn.Store(c)
}

// fetch reports whether there are records for the session. It reads ahead,
// since the session would make a system call for each.
func (e *encryption) fetch() bool {
	if len(e.unread) == 0 && !e.drained && e.err == nil {
		if e.held.bytes == nil {
			e.held = borrow(recordBatch)
		}
		var n int
		n, e.err = e.socket.read(e.held.bytes)
		e.unread, e.drained = e.held.bytes[:n], n < len(e.held.bytes)
	}
	return len(e.unread) > 0
}

// read either fills p, or leaves nothing behind that it could have returned.
// It asks the session only if that has something, since asking allocates.
func (e *encryption) read(p []byte) (n int, err error) {
	for e.drained = false; n < len(p) && e.err == nil && (e.in.carrier.hasPlain() || e.fetch()); {
		n += e.decrypt(p[n:])
	}
	if len(e.unread) == 0 {
		e.unread = nil
		e.held.giveBack()
	}
	e.socket.setBuffered(e.unread != nil || e.in.carrier.hasPlain() || e.err != nil)
	if n > 0 {
		return n, nil
	}
	return 0, e.err
}

func (e *encryption) decrypt(p []byte) int {
	c := &e.in.carrier
	n, err := e.in.session.Read(p)
	c.plain -= n
	switch next := e.nextIn.Load(); {
	case err == nil:
	case err == io.EOF && next != e.in:
		e.in = next
		e.nextOut.Store(next)
	case err != errNothingYet:
		e.err = causeOf(err, ErrTampered)
	case c.left == 0: // the record was padded
		c.plain = 0
	}
	return n
}

// encrypt appends the records of first and second to records, which must not be nil.
func (e *encryption) encrypt(records, first, second []byte) (_ []byte, err error) {
	if next := e.nextOut.Load(); next != e.out {
		e.out.carrier.collectIn(records)
		err = causeOf(e.out.session.CloseWrite(), ErrTampered)
		records, e.out = e.out.carrier.collectIn([]byte{}), next
	}
	e.out.carrier.collectIn(records)
	for _, part := range [][]byte{first, second} {
		if len(part) > 0 && err == nil {
			_, err = e.out.Write(part)
		}
	}
	return e.out.carrier.collectIn([]byte{}), err // an alert goes nowhere, since sending it could block
}

// sendEncrypted is sendPlain for an encrypted stream.
func (s *Stream) sendEncrypted(front, body []byte) {
	out, size := &s.out, len(front)+len(body)
	// Each part may end in a short record, and the last session in one more.
	out.held = borrow(size + (size/recordCapacity+4)*(recordHeader+recordTrailer))
	for len(front)+len(body) > 0 && !s.failed() {
		if len(out.unsent) == 0 {
			out.unsent = out.held.bytes[:0]
		}
		part := body[:min(len(body), recordBatch)]
		records, err := s.encryption.encrypt(out.unsent, front, part)
		if err != nil {
			s.failWrite(err)
			return
		}
		out.unsent = records[s.write(records, nil):]
		front, body = nil, body[len(part):]
	}
}
