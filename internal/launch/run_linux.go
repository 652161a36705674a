package launch

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/launch/output"
)

// A series is what the attempts at one job have in common. They run one after
// another, each with agents of its own.
type series struct {
	config    *Config
	network   job.Network
	placement *placement
	copies    *output.Copies // nil unless asked for
	pipe      *pipeWatch     // nil unless the job may be restarted, and its input is a pipe

	signals chan os.Signal
	timeout <-chan time.Time // nil if there is none
	pause   time.Duration    // before the latest restart, or the next once an attempt has ended
}

// Run runs a job on this process's standard streams, and returns the code to
// exit with. It reports a failed job itself; an error means that none was started.
func Run(c *Config) (exitCode int, err error) {
	s := &series{config: c, signals: make(chan os.Signal, 8)}
	if s.network, err = c.network(); err != nil {
		return 0, err
	}
	if s.placement, err = c.place(os.Stderr); err != nil {
		return 0, err
	}
	if err := c.checkRanks(len(s.placement.hostOf)); err != nil {
		return 0, err
	}
	if c.OutputDir != "" {
		if s.copies, err = output.CreateCopies(c.OutputDir, len(s.placement.hostOf)); err != nil {
			return 0, err
		}
	}
	if c.Restarts > 0 && !c.NoStdin {
		if s.pipe, err = watchPipe(); err != nil {
			return 0, err
		}
		defer s.pipe.close()
	}
	if c.Timeout > 0 {
		s.timeout = time.After(c.Timeout)
	}
	s.catchSignals()
	defer signal.Stop(s.signals)

	inputStart, cannotRewind := os.Stdin.Seek(0, io.SeekCurrent)
	for attempt := 0; ; attempt++ {
		j, err := newLauncher(s, attempt)
		if err != nil && attempt > 0 {
			fmt.Fprintln(os.Stderr, "shmrun: cannot start the job again:", err)
			return 1, nil
		}
		if err != nil {
			return 0, err
		}
		start := time.Now()
		j.loop()
		s.pause = nextPause(s.pause, time.Since(start))
		code := j.conclude()
		if info, err := os.Stdin.Stat(); err == nil && info.Mode().IsRegular() && cannotRewind == nil && !c.NoStdin {
			j.rewindInput(inputStart)
		}
		if !j.restarts() {
			return code, nil
		}
		if verdict, ended := s.awaitRestart(); ended {
			fmt.Fprint(os.Stderr, verdict.String())
			return verdict.Code, nil
		}
	}
}

func (s *series) catchSignals() {
	// Catching SIGPIPE turns it into an error from the write.
	signal.Notify(s.signals, unix.SIGTERM, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGCONT, unix.SIGPIPE)
	// nohup ignores the first of these for its command, and a script's "&" the second.
	for _, sig := range []os.Signal{unix.SIGHUP, unix.SIGINT} {
		if !signal.Ignored(sig) {
			signal.Notify(s.signals, sig)
		}
	}
	for _, name := range s.config.Forward {
		signal.Notify(s.signals, unix.SignalNum(name))
	}
}
