package link

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

const (
	// handshakeTimeout is how long a silent stranger may hold a descriptor.
	handshakeTimeout = 30 * time.Second
	// acceptPause gives descriptors time to come free after a failed accept.
	acceptPause = 20 * time.Millisecond
)

// Listen listens on address with plain TCP: Go's default, multipath TCP, lacks
// some of the options that Tune sets.
func Listen(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

// Serve calls handle, in a goroutine of its own, for each connection to l.
// The connection belongs to handle, and comes with a deadline for the handshake
// that handle must clear. Once l is closed, Serve closes the connections whose
// handle is still running, and returns when those calls have.
func Serve(l net.Listener, handle func(net.Conn)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	serving, stop := context.WithCancel(context.Background())
	defer stop()
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		conn.SetDeadline(time.Now().Add(handshakeTimeout))
		release := context.AfterFunc(serving, func() { conn.Close() })
		handlers.Go(func() {
			defer release()
			handle(conn)
		})
	}
}
