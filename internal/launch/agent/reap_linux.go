package agent

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/launch/process"
	"github.com/shmcomm/shmcomm/internal/launch/wire"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// reap collects every child that has exited, and reports whether any child remains.
func (a *agent) reap() (more bool) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if err != nil || pid == 0 {
			return err != unix.ECHILD
		}
		if r := a.running[pid]; r != nil {
			delete(a.running, pid)
			if a.followWrapped(r, pid, status) {
				continue
			}
			a.news.Do(r.drainSockets) // the launcher must get a rank's messages before its exit
			a.tell(exitMessage(r.number, status))
		}
	}
}

func exitMessage(rank int, status unix.WaitStatus) wire.Message {
	exit := process.ExitOf(status)
	return wire.Message{Kind: wire.Exited, Rank: rank, Number: exit.Code, Text: exit.Signal}
}

// awaitOrphans gives what the ranks left running, such as a tee, time to finish.
func (a *agent) awaitOrphans(linger time.Duration) {
	for deadline := time.After(linger); a.reap(); {
		select {
		case <-a.children:
		case <-deadline:
			return
		}
	}
}

// killDescendants kills one generation after another: the children of each
// process that dies become the agent's own. A process id is safe to use here,
// since a child keeps its id until reap has collected it.
func (a *agent) killDescendants() {
	a.signalRunning(unix.SIGKILL)
	clear(a.running) // do not report these deaths: the launcher could take one for the cause
	for a.reap() {
		killed := false
		for _, p := range sys.Processes() {
			if p.Parent == os.Getpid() && unix.Kill(p.ID, unix.SIGKILL) == nil {
				killed = true
			}
		}
		if !killed {
			return // what remains belongs to another user
		}
		<-a.children
	}
}
