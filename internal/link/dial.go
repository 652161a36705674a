package link

import (
	"context"
	"fmt"
	"net"
	"time"
)

// Dial connects to a rank's listener, giving up after linkTimeout, and tunes
// the connection.
func Dial(ctx context.Context, address string, linkTimeout time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: linkTimeout, KeepAlive: -1}
	dialer.SetMultipathTCP(false)
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if err := Tune(conn, linkTimeout); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Tune makes conn send at once, and fail within linkTimeout of its link going
// silent. The peer's kernel answers the probes, so a peer that only computes
// is safe; one that leaves its receive buffer full for half that time is not.
// Probes are timed in whole seconds, so a limit under 4 s may be overrun.
func Tune(conn net.Conn, linkTimeout time.Duration) error {
	c, ok := conn.(*net.TCPConn)
	if !ok {
		return fmt.Errorf("cannot tune a %T as a TCP connection", conn)
	}
	// The kernel's clock starts again if data is sent just before the probes
	// would have given up, so each of the two waits gets half.
	patience := min(linkTimeout, longestLinkTimeout) / 2
	if err := c.SetNoDelay(true); err != nil {
		return err
	}
	err := c.SetKeepAliveConfig(net.KeepAliveConfig{
		Enable:   true,
		Idle:     max(patience/3, time.Second),
		Interval: max(patience/15, time.Second),
		Count:    10,
	})
	if err != nil {
		return err
	}
	return setUserTimeout(c, patience)
}

// longestLinkTimeout keeps the socket options within what Linux accepts.
const longestLinkTimeout = 48 * time.Hour
