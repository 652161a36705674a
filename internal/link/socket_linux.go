package link

import (
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// setUserTimeout limits how long data or a probe may go unanswered, and also
// how long the peer's receive buffer may stay full. Zero removes the limit.
func setUserTimeout(conn net.Conn, limit time.Duration) error {
	return setTCPOption(conn, unix.TCP_USER_TIMEOUT, milliseconds(limit))
}

// longestBackoff is how far apart Linux lets retransmissions and window probes get.
const longestBackoff = 2 * time.Minute

// limitBackoff keeps retransmissions and window probes at most that far apart.
// Linux before 6.15 cannot. There, a link that is cut while the peer's buffer
// has long been full is noticed up to longestBackoff late.
func limitBackoff(conn net.Conn, limit time.Duration) {
	_ = setTCPOption(conn, unix.TCP_RTO_MAX_MS, milliseconds(min(limit, longestBackoff)))
}

// avoidPacing replaces BBR, which spreads packets over time at the rate that it has lately seen.
// Ranks send a burst and then wait for it, so that only delays them. Reno is the one algorithm that every
// process may choose. A socket that has connected under BBR stays paced, so this must come first.
func avoidPacing(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		if name, _ := unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION); strings.HasPrefix(name, "bbr") {
			_ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") // only speed is at stake
		}
	})
}

func setTCPOption(conn net.Conn, option, value int) error {
	return withDescriptor(conn, func(fd int) error {
		return os.NewSyscallError("setsockopt", unix.SetsockoptInt(fd, unix.IPPROTO_TCP, option, value))
	})
}

// milliseconds rounds up, since zero has a meaning of its own to the kernel.
func milliseconds(d time.Duration) int { return int((d + time.Millisecond - 1).Milliseconds()) }

// hasCaller reports whether a connection waits to be accepted, or true if it cannot tell.
func hasCaller(l net.Listener) bool {
	waiting := true
	_ = withDescriptor(l, func(fd int) error {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		waiting = n > 0
		return err
	})
	return waiting
}
