package link

import (
	"bytes"
	"net"

	"github.com/shmcomm/shmcomm/internal/frame"
)

// A key is good for recordLimit records, and crypto/tls cannot start a key update. So
// the rank that dialled starts a new session in good time. The handshake travels in
// the bodies of frame.Hello, where the old session vouches for it, and other frames
// go on meanwhile, so a peer that is slow to answer holds up nothing:
//
//	dialler  → the client's hello
//	acceptor → the server's hello, as far as its Finished
//	dialler  → the client's Finished
//	acceptor → close_notify, and from then on the new session's records
//	dialler  → the same, at its next write
//
// Thus neither end reads close_notify before it has the next session.

// RenewAfter is how many records, both ways together, start a renewal. What a rank can
// send while its peer reads nothing is far less than the rest. Only tests lower it.
var RenewAfter int64 = recordLimit / 2

// A renewal is the connection over which such a handshake runs, on a goroutine of its own.
type renewal struct {
	net.Conn // nil: a handshake only reads and writes
	link     *Link
	flights  chan []byte // from the peer, which sends one and waits; closed with the link

	unread, written []byte
}

// renewIfDue follows whatever reads or writes records.
func (l *Link) renewIfDue() {
	if e := l.stream.encryption; e != nil && l.renewal == nil {
		if c := e.nextOut.Load(); c.client && c == e.nextIn.Load() && c.carrier.records.Load() >= RenewAfter {
			l.startRenewal(true)
		}
	}
}

func (l *Link) startRenewal(client bool) {
	r := &renewal{link: l, flights: make(chan []byte, 1)}
	l.renewal = r
	l.network.background.Go(func() {
		c, err := encrypt(r, client)
		r.endFlight(func() {
			if l.renewal = nil; err != nil {
				l.fail(err)
				return
			}
			if l.stream.encryption.adopt(c); !client {
				l.stream.encryption.nextOut.Store(c)
			}
		})
	})
}

// takeFlight passes on a part of a handshake from the peer.
func (l *Link) takeFlight(flight []byte) error {
	if e := l.stream.encryption; e != nil && l.renewal == nil && !e.nextIn.Load().client {
		l.startRenewal(false)
	}
	if l.renewal == nil || len(l.renewal.flights) > 0 {
		return frame.ErrBad
	}
	l.renewal.flights <- bytes.Clone(flight)
	return nil
}

// sendFlight must follow whatever makes room, or else a busy link would never have any for it.
func (l *Link) sendFlight() {
	if hello := frame.Of(frame.Hello); l.flight != nil && l.Write(&hello, l.flight, Now) {
		l.flight = nil
	}
}

// endFlight takes the lock, runs f and sends what has been written, unless the link has
// closed. The acceptor's last flight is empty, and serves to bring its close_notify.
func (r *renewal) endFlight(f func()) {
	l := r.link
	l.network.Lock.Lock()
	defer l.network.Lock.Unlock()
	if l.renewal == r {
		l.flight, r.written = append([]byte{}, r.written...), nil
		f()
		l.sendFlight()
	}
}

func (r *renewal) Write(p []byte) (int, error) {
	r.written = append(r.written, p...)
	return len(p), nil
}

func (r *renewal) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if len(r.written) > 0 {
			r.endFlight(func() {})
		}
		if r.unread = <-r.flights; r.unread == nil {
			return 0, net.ErrClosed
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
