package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/link"
)

// A link is the one TCP connection to a peer on another host, dialled by
// whichever side first needs it.
type remote struct {
	address, secret string
	state           linkState
	stream          *link.Stream
}

type linkState uint8

const (
	idle linkState = iota
	dialling
	up
	down
)

// After the handshake, the acceptor sends one of these.
const (
	verdictAccepted byte = iota + 1
	verdictCrossed       // both dialled at once, and the acceptor's call is the one that counts
	verdictLeaving
)

// redialAfter spaces out attempts that ended without an answer either way.
const redialAfter = 50 * time.Millisecond

func (l *remote) isUp() bool { return l != nil && l.state == up }

func (l *remote) close() {
	if l.state == up {
		l.stream.Close()
	}
	l.state = down
}

func (e *Engine) writeLink(p *peer, h *head, body []byte) bool {
	if e.closing.announced && h.kind != frameBye {
		return true // bytes after the goodbye would make the peer reset, not hang up
	}
	if p.link.state == up {
		return p.link.stream.TryWrite(h.bytes(), body)
	}
	e.connect(p)
	return false
}

// connect dials p in the background, unless there is no need.
func (e *Engine) connect(p *peer) {
	if p.link != nil && p.link.state == idle && !e.closing.announced {
		p.link.state = dialling
		ctx := e.network.ctx
		e.background.Go(func() {
			for e.dial(ctx, p) {
				select {
				case <-ctx.Done():
					return
				case <-time.After(redialAfter):
				}
			}
		})
	}
}

// dial makes one attempt, without the lock, and reports whether to make another.
func (e *Engine) dial(ctx context.Context, p *peer) (again bool) {
	e.mu.Lock()
	needed := p.link.state == dialling
	e.mu.Unlock()
	if !needed {
		return false
	}
	conn, err := link.Dial(ctx, p.link.address, e.config.LinkTimeout)
	reached := err == nil
	var verdict [1]byte
	if reached {
		defer closeUnlessAccepted(conn, &verdict[0])
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if err = link.Introduce(conn, p.link.secret, e.self.identity, p.identity); err == nil {
			_, err = io.ReadFull(conn, verdict[:])
		}
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case p.link.state != dialling || e.closing.left:
		verdict[0] = 0
	case verdict[0] == verdictAccepted:
		e.attach(p, conn)
	case verdict[0] == verdictLeaving:
		e.peerGone(p, left, "")
	case errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, link.ErrStranger):
		e.peerGone(p, unanswering, "")
	case !reached && !errors.Is(err, syscall.ECONNRESET) || errors.Is(err, link.ErrVersion):
		e.peerGone(p, dead, fmt.Sprintf("cannot be reached: %v", err))
	default:
		return true
	}
	return false
}

// secretOf gives the secret that a caller must know, without the lock.
func (e *Engine) secretOf(claimed link.Identity) (string, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.peers[claimed]
	if p == nil || p.link == nil {
		return "", false
	}
	return p.link.secret, true
}

// admit answers a connection to this rank's listener, without the lock.
func (e *Engine) admit(conn net.Conn, caller link.Identity) {
	var verdict byte
	defer closeUnlessAccepted(conn, &verdict)
	if link.Tune(conn, e.config.LinkTimeout) != nil {
		return
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	p := e.peers[caller]
	self, other := e.self.identity, p.identity
	lower := self.Job < other.Job || self.Job == other.Job && self.Rank < other.Rank
	switch state := p.link.state; {
	case state == up || state == dialling && lower:
		verdict = verdictCrossed
	case state == down || e.closing.announced:
		verdict = verdictLeaving
	default:
		verdict = verdictAccepted
	}
	// One byte into an empty socket does not block.
	if _, err := conn.Write([]byte{verdict}); err != nil {
		verdict = 0
	} else if verdict == verdictAccepted {
		e.attach(p, conn)
	}
}

func closeUnlessAccepted(conn net.Conn, verdict *byte) {
	if *verdict != verdictAccepted {
		conn.Close()
	}
}

func (e *Engine) attach(p *peer, conn net.Conn) {
	stream, err := e.network.poller.Add(conn, p)
	e.network.poller.Release(conn)
	if err != nil {
		e.peerGone(p, dead, fmt.Sprintf("cannot be reached: %v", err))
		return
	}
	p.link.state, p.link.stream = up, stream
	if e.aborted != nil {
		e.tellOfAbort(p)
	}
	e.alertAll()
	e.progress(nil)
	e.handOver()
}

// readsPerTurn bounds how long one socket can hold the lock.
const readsPerTurn = 4

// readLink handles what has arrived from p.
func (e *Engine) readLink(p *peer) error {
	stream := p.link.stream
	var h head
	for reads := readsPerTurn; p.link.state == up; {
		raw, body, missing, err := stream.Peek()
		if err == nil && raw != nil {
			err = h.parse(raw)
		}
		if err != nil {
			return err
		}
		chunk := raw != nil && h.kind == frameChunk // it can be handled in parts
		if raw != nil && missing == 0 || chunk && len(body) > 0 {
			if err := e.handle(p, &h, body); err != nil {
				return err
			}
			stream.Release()
			continue
		}
		if reads--; reads < 0 {
			return nil
		}

		var r *request
		var room []byte
		if chunk {
			if r, room, err = p.chunkRoom(h.group, missing); err != nil {
				return err
			}
		}
		n, more, err := stream.Fill(room)
		if err != nil {
			return err
		}
		if r != nil && n > 0 {
			e.received(r, n)
		}
		if !more {
			reads = 0
		}
	}
	return nil
}

// linkFailed is for a connection that ended without a goodbye.
func (e *Engine) linkFailed(p *peer, err error) {
	hungUp := errors.Is(err, io.EOF)
	reset := errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	if e.closing.announced && hungUp {
		e.peerGone(p, left, "") // its answer to this rank's goodbye
		return
	}
	// A process that ends with nothing unread hangs up; otherwise it resets.
	if p.sentTo && !hungUp {
		e.noteLoss(p)
	}
	switch {
	case hungUp || reset:
		e.peerGone(p, dead, "")
	case errors.Is(err, errBadFrame) || errors.Is(err, link.ErrBadFrame):
		e.peerGone(p, dead, fmt.Sprintf("was cut off: %v", err))
	default:
		e.peerGone(p, dead, fmt.Sprintf("at %s cannot be reached: %v", p.link.address, err))
	}
}
