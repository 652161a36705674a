package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/frame"
)

// After the handshake, the acceptor sends one of these.
const (
	verdictAccepted byte = iota + 1
	verdictCrossed       // both dialled at once, and the acceptor's call is the one that counts
	verdictLeaving
	verdictShort   // it is out of descriptors or memory
	verdictGivenUp // it could not reach the caller, or has heard that another could not
)

// redialAfter spaces out attempts that ended without an answer either way.
const redialAfter = 50 * time.Millisecond

// shortages are the errors that say nothing of a peer, and may pass.
var shortages = []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS, syscall.ENOSPC, syscall.EADDRNOTAVAIL, syscall.EAGAIN}

func isShortage(err error) bool {
	return slices.ContainsFunc(shortages, func(shortage error) bool { return errors.Is(err, shortage) })
}

// These are shortages at the far end, where a crowded listener also hangs up on slow callers.
var (
	errPeerShort = errors.New("it has too many open files, or too little memory, to accept a connection")
	errCutShort  = errors.New("its connections end during the handshake, as behind a proxy or a firewall")
)

// alias is the name that a rank goes by on this link. Two jobs may meet again
// while the links of their last meeting are still closing, so each has its own.
func (l *Link) alias(identity Identity) Identity {
	identity.Job ^= l.meeting
	return identity
}

// Connect dials in the background, unless there is no need.
func (l *Link) Connect() {
	l.wanted = true
	if n := l.network; l.state == idle && !n.leaving {
		l.state, l.short = dialling, false
		l.attempt++
		attempt := l.attempt
		n.background.Go(func() { l.dial(attempt) })
	}
}

// dial goes on until there is a link or the peer's fate is known. It takes the lock.
func (l *Link) dial(attempt int) {
	n := l.network
	current := func() bool { return l.state == dialling && l.attempt == attempt && !n.leaving }
	var shortSince time.Time
	n.Lock.Lock()
	defer n.Lock.Unlock()
	for current() {
		n.Lock.Unlock()
		conn, verdict, err := l.call()
		n.Lock.Lock()
		var shortage error
		if current() {
			shortage = l.onVerdict(conn, verdict, err)
			l.short = isShortage(shortage)
		}
		if conn != nil {
			n.Poller.Release(conn)
		}
		switch {
		case shortage == nil:
		case shortSince.IsZero():
			shortSince = time.Now()
		case time.Since(shortSince) >= n.Timeout:
			shortSince = time.Now()
			n.Observer.StarvedLocked(l, shortage, l.short)
		}
		if current() {
			n.Lock.Unlock()
			select {
			case <-n.ctx.Done():
			case <-time.After(redialAfter):
			}
			n.Lock.Lock()
		}
	}
}

// call makes one attempt, without the lock. The connection is nil if nothing answered.
func (l *Link) call() (_ net.Conn, verdict byte, err error) {
	n := l.network
	dialled, err := n.Dial(n.ctx, l.Address, n.Timeout)
	if err != nil {
		return nil, 0, err
	}
	defer context.AfterFunc(n.ctx, func() { dialled.Close() })()
	conn, err := Introduce(dialled, Secret{Text: l.secret, Encrypt: n.Encrypt}, l.alias(n.Self), l.peer)
	if err != nil {
		return dialled, 0, err
	}
	var answer [1]byte
	_, err = io.ReadFull(conn, answer[:])
	return conn, answer[0], err
}

// onVerdict acts on the outcome of call, and returns the shortage that stood in its way, if one did.
func (l *Link) onVerdict(conn net.Conn, verdict byte, err error) error {
	n := l.network
	switch ended := n.Observer.EndedLocked; {
	case verdict == verdictAccepted:
		if l.stream, err = n.Poller.Add(conn, l); err != nil {
			return err
		}
		l.state = up
		hello := frame.Of(frame.Hello)
		l.Write(&hello, nil, Now) // a failure shows in reading
		n.Observer.LinkedLocked(l, true)
	case verdict == verdictShort:
		return errPeerShort
	case isShortage(err):
		return err
	case verdict == verdictLeaving:
		ended(l, Left, "")
	case verdict == verdictGivenUp:
		ended(l, Unreachable, "has given this rank up as out of reach: look for a firewall or a fault in the network")
	case errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, ErrStranger):
		ended(l, Refusing, "")
	case TurnedAway(err):
		ended(l, Unreachable, fmt.Sprintf("cannot be reached: %v", err))
	case conn == nil && !errors.Is(err, syscall.ECONNRESET):
		ended(l, Unreachable, fmt.Sprintf("cannot be reached: %v; a firewall may be the cause", err))
	case err != nil:
		return fmt.Errorf("%w: %v", errCutShort, err)
	}
	return nil
}

// secretOf tells the handshake what a caller must know. It takes the lock.
func (n *Network) secretOf(claimed Identity) (Secret, bool) {
	n.Lock.Lock()
	defer n.Lock.Unlock()
	if l := n.links[claimed]; l != nil {
		return Secret{Text: l.secret, Encrypt: n.Encrypt}, true
	}
	return Secret{}, false
}

// admit gives a verdict to a caller that has proved who it is. It takes the lock.
func (n *Network) admit(conn net.Conn, caller Identity) {
	if Tune(conn, n.Timeout) != nil {
		conn.Close()
		return
	}
	n.Lock.Lock()
	defer n.Lock.Unlock()
	defer n.Poller.Release(conn)
	if !n.silent {
		// One byte into an empty socket does not block. If it fails, the link's next read does too.
		conn.Write([]byte{n.judge(n.links[caller], conn)})
	}
}

func (n *Network) judge(l *Link, conn net.Conn) byte {
	if l != nil && l.givenUp { // yet it calls, so only the network can have failed
		return verdictGivenUp
	}
	if l == nil || l.state == down || n.leaving {
		return verdictLeaving
	}
	lower := n.Self.Job < l.peer.Job || n.Self.Job == l.peer.Job && n.Self.Rank < l.peer.Rank
	if l.Open() || l.state == dialling && lower && !l.short {
		return verdictCrossed
	}
	stream, err := n.Poller.Add(conn, l)
	if err != nil {
		return verdictShort
	}
	l.state, l.stream = unconfirmed, stream
	return verdictAccepted
}
