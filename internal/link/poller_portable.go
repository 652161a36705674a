//go:build !linux || portable

package link

import (
	"bytes"
	"io"
	"net"
	"sync"
	"time"
)

// A Poller says which streams have something to do. This one is for commtest
// off Linux: two goroutines a connection stand in for the kernel's buffers.
// The build tag "portable" lets Linux test it.
type Poller struct {
	mu          sync.Mutex
	changed     sync.Cond
	sockets     map[net.Conn]*pumpedSocket // until they have sent their last
	interrupted bool
	pumps       sync.WaitGroup
}

// pumpBuffer is roughly how much a socket holds in each direction.
const pumpBuffer = 64 << 10

// lingerLimit is how long a closed socket goes on sending to a peer that does not read.
const lingerLimit = time.Second

// NewPoller returns a poller with no streams.
func NewPoller() (*Poller, error) {
	p := &Poller{sockets: map[net.Conn]*pumpedSocket{}}
	p.changed.L = &p.mu
	return p, nil
}

// Add makes a stream of a TCP connection. Whether or not it succeeds, the caller
// may still write to conn ahead of the stream's first frame, and must then pass
// it to Release.
func (p *Poller) Add(conn net.Conn, owner any) (*Stream, error) {
	if err := setUserTimeout(beneath(conn), 0); err != nil {
		return nil, err
	}
	s := &pumpedSocket{poller: p, conn: beneath(conn)}
	s.stream = newStream(conn, s, owner)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sockets[s.conn] = s
	p.pumps.Go(s.pumpIn)
	p.pumps.Go(s.pumpOut)
	return s.stream, nil
}

// Release is conn.Close for a connection that may have been passed to Add: a
// stream that was made of it stays open.
func (p *Poller) Release(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sockets[beneath(conn)] == nil {
		conn.Close()
	}
}

// Silent returns nothing: this poller leaves a silent link to keepalive probes.
func (p *Poller) Silent(time.Duration) []*Stream { return nil }

// Ready returns, without waiting, streams that can be read or flushed.
func (p *Poller) Ready() []*Stream {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.readyLocked()
}

func (p *Poller) readyLocked() (ready []*Stream) {
	for _, s := range p.sockets {
		if !s.closed && (s.in.Len() > 0 || s.buffered || s.ended != nil || s.wantsRoom && len(s.out) < pumpBuffer) {
			ready = append(ready, s.stream)
		}
	}
	return ready
}

// Wait sleeps until a stream may be ready, or for at most limit.
func (p *Poller) Wait(limit time.Duration) {
	expired := false
	timer := time.AfterFunc(limit, func() { p.change(func() { expired = true }) })
	defer timer.Stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	for !expired && !p.interrupted && p.readyLocked() == nil {
		p.changed.Wait()
	}
}

// Interrupt ends every present and future Wait.
func (p *Poller) Interrupt() { p.change(func() { p.interrupted = true }) }

// Close frees the poller, once its streams are closed and nothing waits.
func (p *Poller) Close() { p.pumps.Wait() }

// change runs f under the lock, and wakes all who wait.
func (p *Poller) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.changed.Broadcast()
}

type pumpedSocket struct {
	poller *Poller
	stream *Stream
	conn   net.Conn

	// The poller's lock guards the rest.
	in                          bytes.Buffer
	out                         []byte
	ended                       error
	buffered, wantsRoom, closed bool
}

// await reports false if the socket is closed first.
func (s *pumpedSocket) await(condition func() bool) bool {
	s.poller.mu.Lock()
	defer s.poller.mu.Unlock()
	for !s.closed && !condition() {
		s.poller.changed.Wait()
	}
	return !s.closed
}

func (s *pumpedSocket) pumpIn() {
	buffer := make([]byte, pumpBuffer)
	for s.await(func() bool { return s.in.Len() < pumpBuffer && s.ended == nil }) {
		n, err := s.conn.Read(buffer)
		s.poller.change(func() {
			s.in.Write(buffer[:n])
			if err != nil {
				s.ended = io.EOF
			}
		})
	}
}

// pumpOut sends, as the kernel does, even what was written just before the close.
func (s *pumpedSocket) pumpOut() {
	p := s.poller
	var taken []byte
	for open := true; open; {
		open = s.await(func() bool { return len(s.out) > 0 })
		p.change(func() { taken, s.out = s.out, taken[:0] })
		_, _ = s.conn.Write(taken) // a failure shows in reading too
	}
	s.conn.Close()
	p.change(func() { delete(p.sockets, s.conn) })
}

func (s *pumpedSocket) read(p []byte) (n int, err error) {
	s.poller.change(func() {
		n, _ = s.in.Read(p)
		if n == 0 {
			err = s.ended
		}
	})
	return n, err
}

func (s *pumpedSocket) write(first, second []byte) (n int, err error) {
	s.poller.change(func() {
		if len(s.out) < pumpBuffer {
			s.out = append(append(s.out, first...), second...)
			n = len(first) + len(second)
		}
	})
	return n, nil
}

func (s *pumpedSocket) wantRoom(want bool) { s.poller.change(func() { s.wantsRoom = want }) }

func (s *pumpedSocket) setBuffered(buffered bool) { s.poller.change(func() { s.buffered = buffered }) }

func (s *pumpedSocket) close() {
	_ = s.conn.SetWriteDeadline(time.Now().Add(lingerLimit))
	s.poller.change(func() { s.closed = true })
}
