package wire

import (
	"context"
	"os"
	"syscall"
	"time"
)

// SignalEcho is how long after an interrupt a further one is taken for the same
// request. timeout(1) sends each signal twice, and systemd adds SIGHUP to SIGTERM.
const SignalEcho = 200 * time.Millisecond

// hangUpWait is how long a SIGHUP waits for the signal that was sent just before it.
const hangUpWait = 50 * time.Millisecond

// MeantBy returns the signal that a first interrupt stands for. Signals that are pending
// together come in the order of their numbers, so SIGHUP overtakes the SIGTERM for which
// ranks save their work. Other signals that come on rest meanwhile go to other.
func MeantBy(first syscall.Signal, rest <-chan os.Signal, other func(syscall.Signal)) syscall.Signal {
	wait, cancel := context.WithTimeout(context.Background(), hangUpWait)
	defer cancel()
	// A signal that has come counts, even if this goroutine was held up past the wait.
	for first == syscall.SIGHUP && (wait.Err() == nil || len(rest) > 0) {
		select {
		case <-wait.Done():
		case caught := <-rest:
			switch sig := caught.(syscall.Signal); sig {
			case syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM:
				first = sig
			default:
				other(sig)
			}
		}
	}
	return first
}
