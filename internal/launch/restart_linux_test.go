package launch

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestPausesDoubleWhileAttemptsFailQuickly(t *testing.T) {
	var pause time.Duration
	for i, want := range []float64{0.5, 1, 2, 4, 8, 16, 32, 60, 60} {
		if pause = nextPause(pause, time.Second); pause.Seconds() != want {
			t.Errorf("pause %d is %v", i, pause)
		}
	}
	if pause = nextPause(pause, time.Hour); pause != 0 {
		t.Errorf("after a long attempt the pause is %v", pause)
	}
	if pause = nextPause(pause, time.Second); pause != firstRestartPause {
		t.Errorf("after that, a quick one's is %v", pause)
	}
}

func TestWhatCutsAPauseShort(t *testing.T) {
	const soon, pause = time.Second, 32 * time.Second
	for name, c := range map[string]struct {
		signal  unix.Signal
		forward []string
		timeout time.Duration
		code    int
	}{
		"SIGINT":             {signal: unix.SIGINT, code: 130},
		"SIGTERM":            {signal: unix.SIGTERM, code: 143},
		"SIGHUP":             {signal: unix.SIGHUP, code: 129},
		"a forwarded SIGHUP": {signal: unix.SIGHUP, forward: []string{"SIGHUP"}},
		"SIGUSR1":            {signal: unix.SIGUSR1},
		"the timeout":        {signal: unix.SIGUSR2, timeout: soon, code: 124},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &series{config: &Config{Forward: c.forward}, signals: make(chan os.Signal, 1), pause: pause}
			if c.timeout > 0 {
				s.timeout = time.After(c.timeout)
			}
			time.AfterFunc(soon, func() { s.signals <- c.signal })
			start, want := time.Now(), pause
			if c.code != 0 {
				want = soon
			}
			if verdict, ended := s.awaitRestart(); verdict.Code != c.code || ended != (c.code != 0) || time.Since(start) != want {
				t.Errorf("%s: got %+v, %v after %v", name, verdict, ended, time.Since(start))
			}
		})
	}
}
