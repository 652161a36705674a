//go:build !linux

package link

import (
	"net"
	"syscall"
	"time"
)

// These have no counterpart here, where TCP serves only tests on loopback.

func setUserTimeout(net.Conn, time.Duration) error     { return nil }
func limitBackoff(net.Conn, time.Duration)             {}
func hasCaller(net.Listener) bool                      { return true }
func avoidPacing(_, _ string, _ syscall.RawConn) error { return nil }
