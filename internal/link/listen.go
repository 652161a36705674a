package link

import (
	"context"
	"net"
	"syscall"
)

// Listen listens on address with plain TCP: Go's default, multipath TCP, lacks
// some of the options that Tune sets.
func Listen(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

// withDescriptor calls f with the descriptor of a connection or a listener. It
// does nothing for one that is not a syscall.Conn.
func withDescriptor(socket any, f func(fd int) error) error {
	c, ok := socket.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	var result error
	if err := raw.Control(func(fd uintptr) { result = f(int(fd)) }); err != nil {
		return err
	}
	return result
}

// isClosed tells, without accepting, whether l has been closed.
func isClosed(l net.Listener) bool {
	return withDescriptor(l, func(int) error { return nil }) != nil
}
