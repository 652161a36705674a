package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// openTerminal returns the keyboard's end and the program's end of a new terminal.
func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { keyboard.Close() })
	if err := unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	if err != nil {
		t.Fatal(err)
	}
	if terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { terminal.Close() })
	return keyboard, terminal
}

func TestTerminalKeys(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		keyboard, terminal := openTerminal(t)
		job := jobtest.Command(t, sh(append(where, "-n", "3"), `echo up; while read line; do echo got $line; done; exec sleep 1000`)...)
		job.Stdin, job.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
		job.Start().Await("up", 3)
		keyboard.WriteString("one\n")
		job.Await("got one", 1)

		keyboard.WriteString("\x1a") // Ctrl-Z
		job.Until("the launcher and the ranks to stop", func() bool {
			return len(slices.DeleteFunc(job.Processes(), func(p sys.Process) bool { return p.State != 'T' })) == 4
		})
		job.Signal(unix.SIGCONT)
		keyboard.WriteString("\x1c") // Ctrl-\
		job.Await("has not joined", 3)
		keyboard.WriteString("two\n")
		job.Await("got two", 1)

		keyboard.WriteString("\x03") // Ctrl-C
		result := job.Wait()
		if result.Ended(t, 130); strings.Count(result.Stdout, "got") != 2 {
			t.Error(result)
		}
	})
}

// A shell runs a script with job control, on a terminal.
type shell struct {
	*jobtest.Job
	t        *testing.T
	keyboard *os.File
}

// shellFunctions are for the script and the ranks. "take" reads a line as the shell's
// prompt would, but slowly, so that any other reader would get the line first.
const shellFunctions = `await() { until [ -e $1 ]; do sleep 0.01; done; }
take() { echo prompt; await typed; sleep 0.1; read line; echo shell got $line; }
`

// startShell runs script, in which "$@" is a job of two ranks. Rank 0 prints its process id, and runs first.
func startShell(t *testing.T, where []string, script, first string) shell {
	keyboard, terminal := openTerminal(t)
	args := slices.Concat(flags("-mc", shellFunctions+script, "sh", jobtest.Shmrun(t), "-n", "2"), where)
	job := jobtest.Launcher(t, "sh", sh(args, shellFunctions+"[ $r = 0 ] || exit 0; echo $$ up; "+first)...)
	job.Dir, job.Stdin, job.SysProcAttr = t.TempDir(), terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	job.Start().Await("up\n", 1)
	return shell{job, t, keyboard}
}

// allow ends an "await".
func (s shell) allow(name string) {
	touch(s.t, filepath.Join(s.Dir, name))
}

// typeTwoLines wants the first to reach the shell, and the second rank 0.
func (s shell) typeTwoLines() {
	s.t.Helper()
	s.keyboard.WriteString("one\ntwo\n")
	s.allow("typed")
	s.Await("shell got", 1)
	if out := s.Output(); !strings.Contains(out.Stdout, "shell got one\n") {
		s.t.Fatal(out)
	}
	s.Await("rank got two\n", 1)
	s.Wait().Ended(s.t, 0)
}

const readOneLine = `read line; echo rank got $line`

func TestAJobInTheBackgroundTakesNoKeystrokes(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		startShell(t, where, `"$@" & take; fg`, readOneLine).typeTwoLines()
	})
}

func TestAJobThatIsMovedToTheBackgroundStopsWhenItReadsTheTerminal(t *testing.T) {
	t.Parallel()
	for _, late := range []bool{false, true} {
		first := readOneLine
		if late {
			// It starts no child, since a shell that waits in vfork would not show as stopped.
			first = "until [ -e running ]; do :; done; : >ran; " + first
		}
		s := startShell(t, nil, `"$@"; await stopped; bg >/dev/null; take; fg`, first)
		var reader int
		if _, err := fmt.Sscan(s.Output().Stdout, &reader); err != nil {
			t.Fatal(err)
		}
		s.keyboard.WriteString("\x1a") // Ctrl-Z
		awaitStop(s.Job, reader)       // the launcher does not wait for that
		s.allow("stopped")
		s.Await("prompt\n", 1)
		if late {
			s.allow("running")
			// The launcher could stop before it had passed on any output.
			s.Until("rank 0 to run in the background", func() bool {
				_, err := os.Stat(filepath.Join(s.Dir, "ran"))
				return err == nil
			})
		}
		s.Until("the launcher to stop again", func() bool {
			return slices.ContainsFunc(s.Processes(), func(p sys.Process) bool { return p.Parent == s.Process.Pid && p.State == 'T' })
		})
		awaitStop(s.Job, reader)
		s.typeTwoLines()
	}
}

func TestAJobInTheForegroundHasTheTerminalAndLeavesWhatIsTypedAhead(t *testing.T) {
	t.Parallel()
	s := startShell(t, nil, `"$@" && take`, `await typed; test -t 0`)
	s.keyboard.WriteString("one\n")
	s.allow("typed")
	s.Await("shell got one\n", 1)
	s.Wait().Ended(t, 0)
}
