package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/list"
)

// A Network is one rank's links. Its methods and theirs need Config.Lock held, unless they say otherwise.
type Network struct {
	Config
	Listener net.Listener
	Poller   *Poller

	ctx        context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	born       time.Time
	links      map[Identity]*Link // by the name that each peer gives in a handshake
	leaving    bool               // no more are made
	silent     bool               // and callers are not told so

	head      frame.Head      // of the frame being handled
	reading   *Link           // whose frames those are
	working   bool            // a Job has started and not ended
	jobs      list.List[Link] // with a chunk to read, or bytes to flush
	bursts    []*Link         // in a burst
	acks      []*Link         // that may owe one
	nextCheck time.Duration   // for silent links
}

// Config describes a rank to its Network.
type Config struct {
	Self     Identity
	Timeout  time.Duration // for a silent link
	BurstGap time.Duration // the longest pause between sends that share a write
	Encrypt  bool
	Dial     func(ctx context.Context, address string, timeout time.Duration) (net.Conn, error) // Dial if nil

	Lock     sync.Locker
	Reader   Reader
	Observer Observer
}

// A Reader takes what links bring.
type Reader interface {
	// HandleLocked acts on a frame, and keeps neither part. Data may come in several pieces.
	HandleLocked(from *Link, h *frame.Head, body []byte) error
	// RoomLocked is where the next size bytes of a transfer belong, or nil if nothing wants them.
	RoomLocked(from *Link, transfer uint64, size int) ([]byte, error)
	// SettleLocked waits for the Job in progress, if there is one, and ends it.
	SettleLocked()
	// RemindLocked has Tick called later, or soon.
	RemindLocked(soon bool)
}

// An Observer learns what becomes of links.
type Observer interface {
	// LinkedLocked is for a link that has come up.
	LinkedLocked(l *Link, dialled bool)
	// HungUpLocked is for a call that was accepted, and has ended before the link was up.
	HungUpLocked(l *Link)
	// EndedLocked must close l. Why may be empty.
	EndedLocked(l *Link, fate Fate, why string)
	// StarvedLocked is for each Timeout in which a shortage, this rank's own or
	// its peer's, has kept l from being made. Dialling goes on.
	StarvedLocked(l *Link, shortage error, own bool)
}

// A Fate is what has become of a peer. Only evidence from the peer's side makes it
// Dead: the end of its process, or of a link that was up. A shortage changes no fate.
type Fate uint8

const (
	Present Fate = iota
	Left
	Dead
	Refusing    // nothing listens at its address
	Unreachable // from this rank, which need not be so from others
)

// NewNetwork takes over listener, and serves it.
func NewNetwork(config Config, listener net.Listener) (*Network, error) {
	poller, err := NewPoller()
	if err != nil {
		listener.Close()
		return nil, fmt.Errorf("cannot poll sockets: %w", err)
	}
	if config.Dial == nil {
		config.Dial = Dial
	}
	n := &Network{Config: config, Listener: listener, Poller: poller, born: time.Now(), links: map[Identity]*Link{}}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	server := &Server{Self: config.Self, SecretOf: n.secretOf, Admitted: n.admit}
	n.background.Go(func() { server.Serve(listener) })
	return n, nil
}

func (n *Network) now() time.Duration { return time.Since(n.born) }

// Add returns the link to a peer, as yet undialled. Meeting is 0 within a job.
func (n *Network) Add(owner any, peer Identity, address, secret string, meeting uint64) *Link {
	l := &Link{Owner: owner, Address: address, network: n, peer: peer, secret: secret, meeting: meeting}
	n.links[l.alias(peer)] = l
	return l
}

// Forget closes a link to a rank of another job, and lets go of it.
func (l *Link) Forget() {
	l.Close(Left)
	delete(l.network.links, l.alias(l.peer))
}

// Leave makes no more links, and tells callers that this rank has left.
func (n *Network) Leave() { n.leaving = true }

// Stop closes every link. Without Leave before it, the rank seems to have died.
func (n *Network) Stop() {
	n.silent, n.leaving = n.silent || !n.leaving, true
	n.cancel()
	n.Listener.Close()
	n.Poller.Interrupt()
	for _, l := range n.links {
		l.Close(Left)
	}
}

// Stopped is closed by Stop. The lock may be held or not.
func (n *Network) Stopped() <-chan struct{} { return n.ctx.Done() }

// Wait waits, without the lock, for the goroutines of a network that has stopped.
func (n *Network) Wait() { n.background.Wait() }

// Poll serves the links that are ready, and reports whether any was.
func (n *Network) Poll() bool {
	ready := n.Poller.Ready()
	for _, stream := range ready {
		stream.Owner.(*Link).Serve()
	}
	return len(ready) > 0
}

// Tick sends what has waited for company: frames that are held, and acknowledgements.
func (n *Network) Tick() {
	n.PushBursts()
	for _, l := range n.acks {
		l.ackListed = false
		if ack := frame.Of(frame.Ack); l.owesAck && l.Open() {
			l.Write(&ack, nil, Now) // if there is no room, the Job that makes some lists it again
		}
	}
	n.acks = n.acks[:0]
}

// CheckSilence ends, if a check is due, the links whose far host has stopped answering.
func (n *Network) CheckSilence() {
	now := n.now()
	if now < n.nextCheck {
		return
	}
	n.nextCheck = now + CheckEvery(n.Timeout)/2 // so that a wait of that long is never just too early
	for _, stream := range n.Poller.Silent(n.Timeout) {
		if l := stream.Owner.(*Link); l.stream == stream {
			l.fail(errors.New("its host has stopped answering"))
		}
	}
}
