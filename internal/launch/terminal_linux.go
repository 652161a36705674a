package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Ranks are outside the terminal's session, so the kernel lets them read it even
// while the job is in the background. A job that starts there gets its input through
// forwardInput instead. Any other is given the terminal itself, since a pipe would
// swallow what is typed ahead for the shell, and guardTerminal takes over the kernel's part.

// inBackground reports whether standard input is a terminal that is another job's for now.
func inBackground() bool {
	group, err := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	return err == nil && int(group) != unix.Getpgrp()
}

// guardTerminal suspends a job that reads the terminal from the background, as
// SIGTTIN would, and reports whether it did.
func (j *launcher) guardTerminal() bool {
	reader := j.inputHost()
	if reader.part.Stdin != wire.InheritedStdin || j.stage != running || !inBackground() {
		return false
	}
	j.terminalDue = time.After(inputPoll)
	reading := reader.ready && slices.ContainsFunc(sys.Processes(), func(p sys.Process) bool {
		return p.Session == reader.session && readsOurInput(p.ID)
	})
	if !reading || len(j.signals) > 0 { // a shell's kill sends SIGCONT along with SIGTERM
		return false
	}
	j.terminalDue = nil
	j.suspend()
	return true
}

// readsOurInput reports whether a process, running or stopped, is in a read of this one's standard input.
func readsOurInput(pid int) bool {
	isOurs := func(fd int) bool {
		ours, _ := os.Stdin.Stat()
		theirs, err := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
		return err == nil && os.SameFile(ours, theirs)
	}
	if !isOurs(unix.Stdin) { // which spares a look at every thread of every other rank
		return false
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/syscall", pid))
	return slices.ContainsFunc(threads, func(path string) bool {
		text, _ := os.ReadFile(path)
		var call, fd int
		_, err := fmt.Sscan(string(text), &call, &fd)
		return err == nil && (call == unix.SYS_READ || call == unix.SYS_READV) && isOurs(fd)
	})
}
