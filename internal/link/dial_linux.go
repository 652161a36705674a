package link

import (
	"cmp"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// setUserTimeout limits how long data or a probe may go unanswered.
func setUserTimeout(c *net.TCPConn, limit time.Duration) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	var refused error
	err = raw.Control(func(fd uintptr) {
		refused = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, max(1, int(limit.Milliseconds())))
	})
	return cmp.Or(err, os.NewSyscallError("setsockopt", refused))
}
