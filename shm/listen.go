package shm

import (
	"context"
	"net"
	"sync"
	"time"
)

const network = "shm"

// An addr is the name of the socket through which two ends met. A dialler has none.
type addr string

func (addr) Network() string  { return network }
func (a addr) String() string { return string(a) }

const (
	// backlog is how many callers may be shaking hands or waiting for Accept. Any more wait in Dial.
	backlog = 128
	// greetingLimit keeps callers that say nothing from filling it for good.
	greetingLimit = 5 * time.Second
)

// Listen is [net.Listen] for connections whose bytes go through shared memory. The
// name is a unix socket's: a path, or @ and an abstract name. Only processes of
// this user are accepted. See [Dial] for what the connections are like.
//
// Closing the listener removes the path, unless another file has taken its place. A socket that
// a killed process has left behind is replaced. While it runs, Listen holds a lock
// file beside the path, with the suffix ".shm-lock", so that of several calls only one succeeds.
func Listen(name string) (net.Listener, error) {
	socket, unlink, err := listenUnix(name)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Addr: addr(name), Err: cause(err)}
	}
	l := &listener{socket: socket, unlink: unlink, name: addr(name), callers: make(chan caller)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.running.Go(l.serve)
	return l, nil
}

// A listener shakes hands ahead of Accept, as the kernel does for a socket. So
// Dial need not wait for Accept, nor Accept for a slow caller.
type listener struct {
	socket  *net.UnixListener
	unlink  func()
	name    addr
	callers chan caller

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// A caller is what Accept returns.
type caller struct {
	conn *conn
	err  error
}

func (l *listener) serve() {
	places := make(chan struct{}, backlog)
	for l.ctx.Err() == nil {
		places <- struct{}{} // Close frees them all
		socket, err := l.socket.AcceptUnix()
		if err != nil { // such as a lack of descriptors; the program decides when to try again
			l.offer(caller{err: err})
			<-places
			continue
		}
		l.running.Go(func() {
			defer func() { <-places }()
			ctx, cancel := context.WithTimeout(l.ctx, greetingLimit)
			defer cancel()
			// A caller that is refused, or too slow, is no fault of the listener's.
			if c, err := shakeHands(ctx, socket, l.name, listening); err == nil && !l.offer(caller{conn: c}) {
				c.Close()
			}
		})
	}
}

// offer reports false if the listener closes before Accept takes c.
func (l *listener) offer(c caller) bool {
	select {
	case l.callers <- c:
		return true
	case <-l.ctx.Done():
		return false
	}
}

func (l *listener) Accept() (net.Conn, error) {
	c := caller{err: net.ErrClosed}
	select {
	case c = <-l.callers:
	case <-l.ctx.Done():
	}
	if c.err != nil {
		return nil, &net.OpError{Op: "accept", Net: network, Addr: l.name, Err: cause(c.err)}
	}
	return c.conn, nil
}

// Close also closes the connections that have not been accepted.
func (l *listener) Close() error {
	l.cancel()
	l.unlink()
	err := l.socket.Close()
	l.running.Wait()
	if err != nil {
		return &net.OpError{Op: "close", Net: network, Addr: l.name, Err: cause(err)}
	}
	return nil
}

func (l *listener) Addr() net.Addr { return l.name }
