package link

import (
	"net"
	"sync"
	"time"
)

const (
	// maxHandshakes bounds the descriptors that callers who have proved nothing can hold.
	maxHandshakes = 64
	// handshakeTimeout is how long a caller may take if nobody needs its room.
	handshakeTimeout = 30 * time.Second

	// A dialler greets as soon as it has connected, so its greeting arrives
	// with the connection however slow the network is. The grace for that is
	// short, since each maxHandshakes idle callers delay those behind them by it.
	greetingGrace = 50 * time.Millisecond
	// The proof takes a round trip, or two under TLS. Its grace is long, or else
	// a crowd of honest diallers on a slow network would evict each other for ever.
	proofGrace = 5 * time.Second
)

// A lobby holds the callers whose handshakes are in progress, and owns the
// deadlines of their connections. Any goroutine may use it.
type lobby struct {
	left chan struct{} // signalled when a caller leaves

	mu  sync.Mutex
	due map[net.Conn]time.Time // when each caller's grace ends
}

func newLobby() *lobby {
	return &lobby{left: make(chan struct{}, 1), due: map[net.Conn]time.Time{}}
}

// tryEnter reports false if the lobby is full.
func (l *lobby) tryEnter(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.due) == maxHandshakes {
		return false
	}
	now := time.Now()
	l.due[conn] = now.Add(greetingGrace)
	conn.SetDeadline(now.Add(handshakeTimeout))
	return true
}

// noteGreeting gives a caller the longer grace. Precondition: conn is in the lobby.
func (l *lobby) noteGreeting(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.due[conn] = time.Now().Add(proofGrace)
}

// evictOverdue makes the handshakes fail whose grace has ended. It uses a
// deadline and not Close, which would also cut off a caller that has just been
// told that it is admitted.
func (l *lobby) evictOverdue() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for conn, due := range l.due {
		if now.After(due) {
			conn.SetDeadline(due)
		}
	}
}

// leave makes room for another caller, and clears conn's deadline.
func (l *lobby) leave(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.due, conn)
	conn.SetDeadline(time.Time{})
	select {
	case l.left <- struct{}{}:
	default:
	}
}
