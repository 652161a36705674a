package link

import (
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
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
	places chan struct{} // holds one for each caller

	mu    sync.Mutex
	due   map[net.Conn]time.Time // when each caller's grace ends
	spare *os.File               // open only so that closing it frees a descriptor
}

func newLobby() *lobby {
	return &lobby{places: make(chan struct{}, maxHandshakes), due: map[net.Conn]time.Time{}}
}

// accept takes the next caller, with the spare descriptor if there is no other.
func (l *lobby) accept(listener net.Listener) (net.Conn, error) {
	l.holdSpare(true)
	conn, err := listener.Accept()
	short := errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
	// Linux reports the shortage even if nobody is calling. A spare that was
	// freed then would go to the next file that the program opens.
	if !short || !hasCaller(listener) {
		return conn, err
	}
	l.evictOverdue()
	l.holdSpare(false)
	return listener.Accept()
}

// holdSpare opens the spare, if the process has a descriptor for it, or closes it.
func (l *lobby) holdSpare(hold bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !hold {
		l.spare.Close()
		l.spare = nil
	} else if l.spare == nil {
		l.spare, _ = os.Open(os.DevNull)
	}
}

// tryEnter reports false if the lobby stays full for acceptPause.
func (l *lobby) tryEnter(conn net.Conn) bool {
	if len(l.places) == maxHandshakes {
		l.evictOverdue()
	}
	select {
	case l.places <- struct{}{}:
	case <-time.After(acceptPause):
		return false
	}
	conn.SetDeadline(time.Now().Add(handshakeTimeout))
	l.allow(conn, greetingGrace)
	return true
}

// allow gives a caller that much grace from now. Precondition: it has a place.
func (l *lobby) allow(conn net.Conn, grace time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.due[conn] = time.Now().Add(grace)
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
	<-l.places
}
