package link

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/shmcomm/shmcomm/internal/job"
)

// Listen listens on address with plain TCP: Go's default, multipath TCP, lacks
// some of the options that Tune sets.
func Listen(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAlive: -1, Control: avoidPacing}
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), "tcp", address)
}

// ListenWithin listens at ip, or everywhere if that is empty, on any of ports that is free.
func ListenWithin(ip string, ports job.Ports) (l net.Listener, err error) {
	if ports == (job.Ports{}) {
		return Listen(net.JoinHostPort(ip, "0"))
	}
	// A random start keeps a host's ranks out of each other's way. Two that do
	// try one port at the same moment may both be refused it, hence a second round.
	count := ports.Last - ports.First + 1
	start := rand.IntN(count)
	for i := range 2 * count {
		l, err = Listen(net.JoinHostPort(ip, strconv.Itoa(ports.First+(start+i)%count)))
		if !errors.Is(err, syscall.EADDRINUSE) && !errors.Is(err, syscall.EACCES) {
			return l, err
		}
	}
	return nil, fmt.Errorf("no port is free in %v (-ports, %s); a host needs one for each of its ranks, and one more: %w", ports, job.EnvPorts, err)
}

// Dial connects to a rank's listener, giving up after linkTimeout, and tunes
// the connection.
func Dial(ctx context.Context, address string, linkTimeout time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: linkTimeout / 2, KeepAlive: -1, Control: avoidPacing}
	dialer.SetMultipathTCP(false)
	conn, err := dialer.DialContext(ctx, "tcp", address)
	// A process that was stopped meanwhile finds its time up whatever the peer did, so one timeout proves nothing.
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && ctx.Err() == nil {
		conn, err = dialer.DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, err
	}
	if err := Tune(conn, linkTimeout); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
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
