//go:build !linux

package link

import (
	"net"
	"time"
)

// setUserTimeout has no counterpart here, where TCP serves only tests on loopback.
func setUserTimeout(*net.TCPConn, time.Duration) error { return nil }
