package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/link"
)

// remote is the part of a peer on another host: its one link, dialled by
// whichever side first needs it.
//
//	idle --> dialling --verdictAccepted--> up --> down
//	 ^ |        |                          ^
//	 | +--------+--it dials--> unconfirmed-+ frameHello
//	 +-----------it hangs up-------+
//
// A dialler may still fail after the verdict, for reasons of its own. So the
// acceptor sends no message, and takes no hang-up for a death, until the hello.
type remote struct {
	address, secret string
	meeting         uint64 // the id of the bridge that made it a peer; 0 in this job
	groups          int    // that keep a rank of another job a peer

	state   linkState
	wanted  bool // it is to be dialled whenever it is idle
	short   bool // this rank lacked the means for its last call, so the peer's may take its place
	attempt int  // counts spells of dialling, so that an earlier one's goroutine gives up
	stream  *link.Stream
	leaving bool // this rank has sent its goodbye, or queued it
	saidBye bool // and it is written

	failedSends []Handle // see gapLocked

	// See ack.go.
	lastSent           [traffics]uint64 // the stream's count after the last message
	owesAck, ackListed bool
	heardBye           bool

	burst    burst
	readyFor callID // the last collective in which it asked for chunks; see ahead.go

	// Serving its accesses; see serve.go.
	answersHeld bool
	oldBits     uint64 // the body of an answer

	// The mover's part; see mover.sockets.
	readable, flushable           bool
	reading, readFailed, readLast bool
	queued                        node[peer]
}

type linkState uint8

const (
	idle linkState = iota
	dialling
	unconfirmed
	up
	down
)

func (r *remote) hasStream() bool { return r.state == unconfirmed || r.state == up }

// alias is the name that a rank goes by on this link. Two jobs may meet again
// while the links of their last meeting are still closing, so each has its own.
func (r *remote) alias(identity link.Identity) link.Identity {
	identity.Job ^= r.meeting
	return identity
}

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

var errPeerShort = errors.New("it has too many open files, or too little memory, to accept a connection")

// errCutShort counts as a shortage at the far end, where a crowded listener hangs up on slow callers.
var errCutShort = errors.New("its connections end during the handshake, as behind a proxy or a firewall")

// isOwn reports whether a shortage, which may be nil, is this rank's.
func isOwn(shortage error) bool {
	return shortage != nil && shortage != errPeerShort && !errors.Is(shortage, errCutShort)
}

// connectLocked dials p in the background, unless there is no need.
func (e *Engine) connectLocked(p *peer) {
	r := p.remote
	if r == nil {
		return
	}
	r.wanted = true
	if r.state == idle && !e.closing.announced {
		r.state, r.short = dialling, false
		r.attempt++
		ctx, attempt := e.network.ctx, r.attempt
		e.background.Go(func() { e.dial(ctx, p, attempt) })
	}
}

// dial goes on until there is a link or the peer's fate is known. A shortage at
// either end decides neither, but each link timeout of it fails the calls that wait.
func (e *Engine) dial(ctx context.Context, p *peer, attempt int) {
	r := p.remote
	current := func() bool { return r.state == dialling && r.attempt == attempt && !e.closing.announced }
	var shortSince time.Duration
	e.mu.Lock()
	defer e.mu.Unlock()
	for current() {
		e.mu.Unlock()
		conn, verdict, err := e.call(ctx, p)
		e.mu.Lock()
		var shortage error
		if current() {
			shortage = e.onVerdictLocked(p, conn, verdict, err)
			r.short = isOwn(shortage)
		}
		if conn != nil {
			e.network.poller.Release(conn)
		}
		switch now := e.now(); {
		case shortage == nil:
		case shortSince == 0:
			shortSince = now
		case now-shortSince >= e.config.LinkTimeout:
			shortSince = now
			e.failForShortageLocked(p, shortage)
		}
		if current() {
			e.mu.Unlock()
			select {
			case <-ctx.Done():
			case <-time.After(redialAfter):
			}
			e.mu.Lock()
		}
	}
}

// call makes one attempt. The connection is nil if nothing answered.
func (e *Engine) call(ctx context.Context, p *peer) (_ net.Conn, verdict byte, err error) {
	r, dial := p.remote, e.config.Dial
	if dial == nil {
		dial = link.Dial
	}
	dialled, err := dial(ctx, r.address, e.config.LinkTimeout)
	if err != nil {
		return nil, 0, err
	}
	defer context.AfterFunc(ctx, func() { dialled.Close() })()
	conn, err := link.Introduce(dialled, e.secretFor(r), r.alias(e.self.identity), p.identity)
	if err != nil {
		return dialled, 0, err
	}
	var answer [1]byte
	_, err = io.ReadFull(conn, answer[:])
	return conn, answer[0], err
}

// onVerdictLocked acts on the outcome of call, and returns the shortage that stood in its way, if one did.
func (e *Engine) onVerdictLocked(p *peer, conn net.Conn, verdict byte, err error) error {
	switch {
	case verdict == verdictAccepted:
		if p.remote.stream, err = e.network.poller.Add(conn, p); err != nil {
			return err
		}
		p.remote.state = up
		p.remote.stream.TryWrite((&head{envelope: envelope{kind: frameHello}}).bytes(), nil) // a failure shows in reading
		e.tellOfAbortLocked(p)
		e.progressLocked(nil)
		e.handOverLocked()
	case verdict == verdictShort:
		return errPeerShort
	case isShortage(err):
		return err
	case verdict == verdictLeaving:
		e.peerGoneLocked(p, left, "")
	case verdict == verdictGivenUp:
		e.peerGoneLocked(p, unreachable, "has given this rank up as out of reach: look for a firewall or a fault in the network")
	case errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, link.ErrStranger):
		e.unansweredLocked(p)
	case link.TurnedAway(err):
		e.peerGoneLocked(p, unreachable, fmt.Sprintf("cannot be reached: %v", err))
	case conn == nil && !errors.Is(err, syscall.ECONNRESET):
		e.peerGoneLocked(p, unreachable, fmt.Sprintf("cannot be reached: %v; a firewall may be the cause", err))
	case err != nil:
		return fmt.Errorf("%w: %v", errCutShort, err)
	}
	return nil
}

// unansweredLocked is for a peer whose port has refused a call, from this rank or another.
func (e *Engine) unansweredLocked(p *peer) {
	e.peerGoneLocked(p, unanswering, fmt.Sprintf("refuses connections at %s: a firewall rejects them, or it has left or died", p.remote.address))
}

// failForShortageLocked fails the calls that need a link to p. Later ones may fare better.
func (e *Engine) failForShortageLocked(p *peer, shortage error) {
	err := fmt.Errorf("%s has had no link to %s for %v: %w", e.nameOf(e.self), e.nameOf(p), e.config.LinkTimeout, shortage)
	e.failWhereLocked(e.groups.all(), []*peer{p}, func(r *request) error {
		switch source := int(r.want.source); {
		case source != AnySource && r.group.members[source] == p:
			if r.started && r.state == queued && r.traffic == userTraffic {
				p.remote.failedSends = append(p.remote.failedSends, Handle{group: r.group, request: r, generation: r.generation})
			}
			return err
		case source == AnySource && isOwn(shortage) && r.group.rankOf(p) != NoRank:
			return err // this rank can accept no link either
		}
		return nil
	})
}

// secretOf tells the handshake what a caller must know.
func (e *Engine) secretOf(claimed link.Identity) (link.Secret, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.peers[claimed]; p != nil && p.remote != nil {
		return e.secretFor(p.remote), true
	}
	return link.Secret{}, false
}

// secretFor reads only what never changes, so the lock may be held or not.
func (e *Engine) secretFor(r *remote) link.Secret {
	return link.Secret{Text: r.secret, Encrypt: e.config.Network.Encrypt}
}

// admit gives a verdict to a caller that has proved who it is.
func (e *Engine) admit(conn net.Conn, caller link.Identity) {
	if link.Tune(conn, e.config.LinkTimeout) != nil {
		conn.Close()
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.network.poller.Release(conn)
	// One byte into an empty socket does not block. If it fails, the link's next read does too.
	conn.Write([]byte{e.judgeCallerLocked(e.peers[caller], conn)})
}

func (e *Engine) judgeCallerLocked(p *peer, conn net.Conn) byte {
	if p != nil && p.fate != present && p.fate != left && !e.closing.left { // yet it calls, so only the network can have failed
		return verdictGivenUp
	}
	if p == nil || p.remote.state == down || e.closing.announced {
		return verdictLeaving
	}
	r, self, other := p.remote, e.self.identity, p.identity
	lower := self.Job < other.Job || self.Job == other.Job && self.Rank < other.Rank
	if r.hasStream() || r.state == dialling && lower && !r.short {
		return verdictCrossed
	}
	stream, err := e.network.poller.Add(conn, p)
	if err != nil {
		return verdictShort
	}
	r.state, r.stream = unconfirmed, stream
	return verdictAccepted
}

func (e *Engine) onHelloLocked(p *peer) {
	if r := p.remote; r != nil && r.state == unconfirmed {
		r.state = up
		e.tellOfAbortLocked(p)
	}
}

// closeLinkLocked leaves p's link in a state without a stream. The mover must be settled.
func (e *Engine) closeLinkLocked(p *peer, state linkState) {
	r := p.remote
	if r.hasStream() {
		r.stream.Close()
	}
	if r.readable || r.flushable {
		e.mover.sockets.remove(&r.queued)
	}
	r.state, r.stream = state, nil
	r.readable, r.flushable, r.readFailed = false, false, false
}

// linkFailedLocked is for a connection that ended without a goodbye.
func (e *Engine) linkFailedLocked(p *peer, err error) {
	r := p.remote
	hungUp := errors.Is(err, io.EOF)
	if r.state == unconfirmed && !r.leaving && !errors.Is(err, link.ErrTampered) {
		e.settleLocked()
		e.closeLinkLocked(p, idle)
		if r.wanted {
			e.connectLocked(p)
		}
		return
	}
	if r.heardBye || r.leaving && r.state == unconfirmed {
		e.peerGoneLocked(p, left, "")
		return
	}
	e.settleLocked()
	if p.unread(userTraffic) {
		e.noteLossLocked(p)
	}
	switch {
	case hungUp || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE):
		e.peerGoneLocked(p, dead, "")
	case errors.Is(err, errBadFrame) || errors.Is(err, link.ErrBadFrame) || errors.Is(err, link.ErrTampered):
		e.peerGoneLocked(p, dead, fmt.Sprintf("was cut off: %v", err))
	case isShortage(err):
		e.peerGoneLocked(p, unreachable, fmt.Sprintf("cannot be reached from here: %v", err))
	default:
		e.peerGoneLocked(p, dead, fmt.Sprintf("at %s cannot be reached: %v", r.address, err))
	}
}
