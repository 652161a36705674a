package join

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/link"
)

// A Port is where clients call a server. It can take any number, one for each
// call of [Accept].
type Port struct {
	address, secret string
	callers         chan net.Conn // past the handshake
	closed          chan struct{}
	linkTimeout     time.Duration

	mu        sync.Mutex
	listeners []net.Listener // its own, then one for each name; nil once closed
	serving   sync.WaitGroup
}

// The handshake needs an identity for each end, though neither acts as a rank here.
var server, client = link.Identity{Rank: 0}, link.Identity{Rank: 1}

// Open opens a port on this rank alone. It listens on the host's likeliest
// address, which SHMCOMM_IFACE or shmrun's -iface can choose, and keeps to
// SHMCOMM_PORTS.
func Open(c *comm.Comm) (*Port, error) {
	if c == nil {
		return nil, fmt.Errorf("join.Open: %w", fault.ErrNilComm)
	}
	group := (*collective.Comm)(c).Group()
	ips, err := link.LocalAddresses(group.Iface())
	if err != nil {
		return nil, fmt.Errorf("join.Open: %w", err)
	}
	listener, err := link.ListenWithin(ips[0], group.Network().Ports)
	if err != nil {
		return nil, fmt.Errorf("join.Open: %w", err)
	}
	p := &Port{secret: rand.Text(), callers: make(chan net.Conn), closed: make(chan struct{}), listeners: []net.Listener{listener}}
	p.address, p.linkTimeout = listener.Addr().String()+"/"+p.secret, group.LinkTimeout()
	secret := link.Secret{Text: p.secret, Encrypt: group.Network().Encrypt}
	s := link.Server{
		Self:     server,
		SecretOf: func(link.Identity) (link.Secret, bool) { return secret, true },
		Admitted: p.hold,
	}
	p.serving.Go(func() { s.Serve(listener) })
	return p, nil
}

// hold keeps a caller waiting until Accept takes it or the port closes.
func (p *Port) hold(conn net.Conn, _ link.Identity) {
	if link.Tune(conn, p.linkTimeout) != nil { // so that a host that falls silent is noticed
		conn.Close()
		return
	}
	select {
	case p.callers <- conn:
	case <-p.closed:
		conn.Close()
	}
}

// Address is what [Connect] needs. It includes the port's secret, so hand it
// over in a file or a variable, where other users cannot read it.
func (p *Port) Address() string { return p.address }

func splitAddress(address string) (hostPort, secret string, err error) {
	hostPort, secret, _ = strings.Cut(strings.TrimSpace(address), "/")
	if _, _, err := net.SplitHostPort(hostPort); err != nil || secret == "" {
		return "", "", fault.New(fault.ErrInvalid, "%q is not an address from Port.Address or Lookup", hostPort)
	}
	return hostPort, secret, nil
}

// Publish lets [Lookup] find the port by name, from this user's programs on
// this host. The name is free again as soon as the port is closed or its
// process ends, however it ends. It needs Linux.
func (p *Port) Publish(name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listeners == nil {
		return fmt.Errorf("join.Publish: %w", errPortClosed)
	}
	listener, err := listenByName(name)
	if err != nil {
		return fmt.Errorf("join.Publish: %w", err)
	}
	p.listeners = append(p.listeners, listener)
	p.serving.Go(func() { answerLookups(listener, p.address) })
	return nil
}

var errPortClosed = fault.New(fault.ErrClosed, "the port is closed")

// Close withdraws the port's names and turns away clients not yet accepted.
// Bridges made through it stay open.
func (p *Port) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listeners != nil {
		close(p.closed)
		for _, listener := range p.listeners {
			listener.Close()
		}
		p.listeners = nil
		p.serving.Wait()
	}
	return nil
}

// next returns the next caller that is still there.
func (p *Port) next(ctx context.Context) (*line, error) {
	if p == nil {
		return nil, fault.New(fault.ErrInvalid, "the port is nil at the root")
	}
	for {
		select {
		case conn := <-p.callers:
			l := newLine(ctx, conn, p.secret)
			if l.swap(true, new(bool)) == nil {
				return l, nil
			}
			l.close()
		case <-p.closed:
			return nil, errPortClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// call is the client's side of next. It waits until the server accepts.
func call(ctx context.Context, address string, encrypt bool, linkTimeout time.Duration) (*line, error) {
	hostPort, secret, err := splitAddress(address)
	if err != nil {
		return nil, err
	}
	var firstHangUp time.Time
	for {
		conn, err := link.Dial(ctx, hostPort, linkTimeout)
		if err != nil {
			if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
				<-ctx.Done() // the dial has its own timer, which may be the first to fire
			}
			return nil, cmp.Or[error](ctx.Err(), fault.New(fault.ErrPeerGone, "no server at %s: %v", hostPort, err))
		}
		l := newLine(ctx, conn, secret)
		err = l.introduce(encrypt)
		hungUp := err != nil && !link.TurnedAway(err)
		if err == nil {
			err = l.answer()
		}
		if err == nil {
			return l, nil
		}
		l.close()
		if firstHangUp.IsZero() {
			firstHangUp = time.Now()
		}
		// A crowded port hangs up on slow handshakes. A closed one refuses the next dial.
		if !hungUp || time.Since(firstHangUp) > linkTimeout || !pause(ctx) {
			return nil, l.explain(err)
		}
	}
}

// retryEvery is how often a client tries a port or a name, since nothing
// announces that it has become available.
const retryEvery = 20 * time.Millisecond

// pause waits until it is time to try again. It reports false if ctx ends first.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryEvery):
		return true
	}
}
