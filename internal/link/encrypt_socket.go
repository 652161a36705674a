package link

import (
	"crypto/tls"
	"net"
	"os"
)

const (
	// recordBatch is the most that is encrypted for one system call, and about
	// the most that one reads. It holds a body of 128 KiB with its head, and lets
	// the peer decrypt one part of a longer frame while the next is encrypted.
	recordBatch = 132 << 10
	// recordSlack is ample for what TLS adds to a batch: 22 bytes in each 16 KiB.
	recordSlack = 512
)

// errNothingYet ends a session's read that would block. Any error but a timeout
// would end the session too.
var errNothingYet = os.ErrDeadlineExceeded

// A polledSocket is one of a Poller's own.
type polledSocket interface {
	socket
	// setBuffered says whether the stream is ready for what has already been read
	// from the socket. It belongs to the reading half.
	setBuffered(bool)
}

// socketOf returns the socket for conn's stream, given the one for beneath(conn).
func socketOf(conn net.Conn, polled polledSocket) socket {
	c, ok := conn.(*encryptedConn)
	if !ok {
		return polled
	}
	s := &encryptedSocket{polledSocket: polled, session: c.session, carrier: c.carrier}
	c.carrier.source = s.nextRecords
	s.setBuffered(true) // the session may have read past the handshake
	return s
}

// An encryptedSocket runs a TLS session over a socket that never blocks. It holds
// a buffer only while records are on their way through it.
type encryptedSocket struct {
	polledSocket
	session *tls.Conn
	carrier *carrier

	// The reading half.
	inHeld  buffer
	unread  []byte // records in inHeld that the session has yet to take
	drained bool   // the read in progress has emptied the socket
	starved bool   // the session has used all that it was given
	ended   error  // of the socket, for the session to report

	// The writing half.
	outHeld buffer
	unsent  []byte // records in outHeld that the socket has yet to take
	owed    int    // the bytes in those that write has not reported as taken
}

// read either fills p, or leaves nothing behind that it could have returned.
func (s *encryptedSocket) read(p []byte) (n int, err error) {
	if s.drained = false; s.starved && !s.fetch() {
		err = errNothingYet // the session would allocate to find that out, at every poll
	}
	for n < len(p) && err == nil {
		var more int
		more, err = s.session.Read(p[n:])
		n += more
	}
	if len(s.unread) == 0 {
		s.unread = nil
		s.inHeld.giveBack()
	}
	s.starved = err == errNothingYet
	s.setBuffered(!s.starved)
	if n > 0 || s.starved {
		return n, nil // the session repeats any other error at the next read
	}
	return 0, causeOf(err, ErrTampered)
}

// fetch reports whether there are records for the session, or an error. It reads
// ahead, since the session would make a system call for each record.
func (s *encryptedSocket) fetch() bool {
	if len(s.unread) == 0 && !s.drained && s.ended == nil {
		if s.inHeld.bytes == nil {
			s.inHeld = borrow(recordBatch)
		}
		var n int
		n, s.ended = s.polledSocket.read(s.inHeld.bytes)
		s.unread, s.drained = s.inHeld.bytes[:n], n < len(s.inHeld.bytes)
	}
	return len(s.unread) > 0 || s.ended != nil
}

// nextRecords is the session's source.
func (s *encryptedSocket) nextRecords(p []byte) (int, error) {
	if !s.fetch() {
		return 0, errNothingYet
	}
	if s.ended != nil {
		return 0, s.ended
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// write does not report a batch's last byte as taken until the socket has all
// its records, so that the stream asks for room and calls again.
// Precondition: the bytes start with those that the last call did not take.
func (s *encryptedSocket) write(first, second []byte) (n int, err error) {
	for n < len(first)+len(second) {
		if len(s.unsent) == 0 {
			ofFirst := min(n, len(first))
			if err := s.encryptBatch(first[ofFirst:], second[n-ofFirst:]); err != nil {
				return n, err
			}
		}
		sent, err := s.polledSocket.write(s.unsent, nil)
		if s.unsent = s.unsent[sent:]; len(s.unsent) > 0 {
			taken := min(sent, s.owed-1)
			s.owed -= taken
			return n + taken, err
		}
		n += s.owed
		s.unsent = nil
		s.outHeld.giveBack()
	}
	return n, nil
}

// encryptBatch turns the start of the bytes into records. Precondition: none are unsent.
func (s *encryptedSocket) encryptBatch(first, second []byte) error {
	first = first[:min(len(first), recordBatch)]
	second = second[:min(len(second), recordBatch-len(first))]
	s.owed = len(first) + len(second)
	s.outHeld = borrow(s.owed + recordSlack)
	s.carrier.collectIn(s.outHeld.bytes[:0])
	_, err := s.session.Write(first)
	if err == nil && len(second) > 0 {
		_, err = s.session.Write(second)
	}
	s.unsent = s.carrier.collectIn(nil)
	return causeOf(err, ErrTampered)
}
