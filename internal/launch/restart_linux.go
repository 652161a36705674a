package launch

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/launch/report"
)

// Attempts that fail quickly are spaced out, so that a fault which takes a while to pass does not use them all up.
const (
	firstRestartPause   = 500 * time.Millisecond
	longestRestartPause = time.Minute // an attempt that lasts this long was not quick
)

// nextPause is the one after an attempt that lasted that long, and came after the pause last.
func nextPause(last, lasted time.Duration) time.Duration {
	if lasted >= longestRestartPause {
		return 0
	}
	return min(max(2*last, firstRestartPause), longestRestartPause)
}

// awaitRestart waits out the pause, and returns the verdict if something ends the job meanwhile.
func (s *series) awaitRestart() (_ report.Verdict, ended bool) {
	for over := time.After(s.pause); ; {
		select {
		case <-over:
			return report.Verdict{}, false
		case <-s.timeout:
			return s.timeoutVerdict(), true
		case caught := <-s.signals:
			if sig := caught.(unix.Signal); s.endsBetweenAttempts(sig) {
				return interruptVerdict(sig), true
			} else if sig == unix.SIGTSTP {
				_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
			}
		}
	}
}

func (s *series) endsBetweenAttempts(sig unix.Signal) bool {
	return sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGHUP && !s.forwards(sig)
}

func (j *launcher) restartNotice() string {
	when := ""
	if j.pause > 0 {
		when = " in " + j.pause.String()
	}
	return fmt.Sprintf("shmrun: starting the job again (restart %d of %d)%s\n", j.attempt+1, j.config.Restarts, when)
}
