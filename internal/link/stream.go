package link

import (
	"net"
	"sync"
	"sync/atomic"
)

// On the wire a frame is a prefix, then the head and the body. The prefix is little-endian:
//
//	1 byte   the length of the head
//	3 bytes  how many frames the sender has read, modulo 2²⁴, which is more than can be on their way
//	4 bytes  the length of the body
const (
	prefixSize = 8
	countMask  = 1<<24 - 1
	maxHead    = 120
	// MaxBody is the longest body that a frame may have.
	MaxBody = 1 << 20
)

// A socket never blocks: with nothing to read or no room to write, it returns 0.
// One goroutine may read while another calls write and wantRoom.
type socket interface {
	read(p []byte) (int, error)
	write(first, second []byte) (int, error)
	// wantRoom says whether room to write makes the stream ready.
	wantRoom(bool)
	// setBuffered says whether the stream is ready for what has already been read
	// from the socket. It belongs to the reading half.
	setBuffered(bool)
	close()
}

// A Stream carries frames over one link, and never blocks. It has two halves:
//
//	reading: Peek, Release, Fill
//	writing: TryWrite, Flush, Unsent
//
// Each half is for one goroutine at a time, but the two may be used at once,
// and beside any method of the Poller.
type Stream struct {
	Owner  any
	socket socket
	in     inbound  // only the reading half uses it
	out    outbound // only the writing half uses it

	encryption *encryption // nil in clear

	// Counts of frames. Each half writes one, and the reading half also the third.
	sent, received atomic.Uint64
	acknowledged   atomic.Uint64

	// writeErr is the error of the write that failed. The writing half stores it,
	// and Fill reports it once all that came has been read.
	writeErr atomic.Pointer[error]
	// writing is held from the start of a write until its error is stored. The
	// kernel reports a broken connection once, so if a write gets that error a
	// read sees only end-of-file, and must wait for the write to learn the cause.
	writing sync.Mutex
}

// newStream goes on where conn has left off, given the socket for beneath(conn).
func newStream(conn net.Conn, socket socket, owner any) *Stream {
	s := &Stream{Owner: owner, socket: socket}
	if c, ok := conn.(*encryptedConn); ok {
		s.encryption = newEncryption(c, socket)
	}
	return s
}

// Sent is how many frames TryWrite and Hold have taken.
func (s *Stream) Sent() uint64 { return s.sent.Load() }

// Acknowledged is how many of those the peer is known to have read.
func (s *Stream) Acknowledged() uint64 { return s.acknowledged.Load() }

// Close closes the connection. What Peek returned stays readable.
// Precondition: neither half is in use, nor the Poller's Add, Ready or Silent.
func (s *Stream) Close() { s.socket.close() }
