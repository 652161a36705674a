package link

import (
	"context"
	"errors"
	"net"
	"time"
)

// Dial connects to a rank's listener, giving up after linkTimeout, and tunes
// the connection.
func Dial(ctx context.Context, address string, linkTimeout time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: linkTimeout / 2, KeepAlive: -1}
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
