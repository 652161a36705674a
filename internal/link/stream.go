package link

import (
	"errors"
	"sync"
	"sync/atomic"
)

// On the wire a frame is the lengths of its head and its body, four bytes each
// and little-endian, then the head and the body.
const (
	prefixSize = 8
	maxHead    = 120
	// MaxBody is the longest body that a frame may have.
	MaxBody = 1 << 20
)

// ErrBadFrame means that the peer announced a frame that breaks the limits.
var ErrBadFrame = errors.New("it sent a frame of an impossible size")

// A socket never blocks: with nothing to read or no room to write, it returns 0.
// One goroutine may read while another calls write and wantRoom.
type socket interface {
	read(p []byte) (int, error)
	write(first, second []byte) (int, error)
	// wantRoom says whether room to write makes the stream ready.
	wantRoom(bool)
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

	// writeErr is the error of the write that failed. The writing half stores it,
	// and Fill reports it once all that came has been read.
	writeErr atomic.Pointer[error]
	// writing is held from the start of a write until its error is stored. The
	// kernel reports a broken connection once, so if a write gets that error a
	// read sees only end-of-file, and must wait for the write to learn the cause.
	writing sync.Mutex
}

// Close closes the connection. What Peek returned stays readable.
// Precondition: neither half is in use, nor the Poller's Add, Ready or Silent.
func (s *Stream) Close() { s.socket.close() }
