package boot

import (
	"context"
	"io"
	"net"
	"syscall"
	"time"
)

// A lifeline shows when the launcher ends. It is the PMI socket, or else a
// descriptor for the launcher's process.
type lifeline interface {
	io.ReadWriteCloser
	syscall.Conn
	SetDeadline(time.Time) error
}

// awaitLauncherEnd calls gone if the launcher ends before ctx does.
// Precondition: no PMI request is under way, since a reply looks the same.
func awaitLauncherEnd(ctx context.Context, l lifeline, gone func()) {
	defer interruptWhenDone(ctx, l)()
	if awaitReadable(l) == nil {
		gone()
	}
}

// findLauncher sets LauncherPID and the lifeline.
func (j *Job) findLauncher(p *plan) error {
	pid := 0
	switch {
	case p.pmi != nil:
		conn, err := net.FileConn(p.pmi)
		if err != nil {
			return err
		}
		pid, j.lifeline = peerPID(p.pmi), conn.(lifeline)
	case p.rankVariable != "":
		pid = ancestorWithout(p.rankVariable)
		if process := openProcess(pid); process != nil {
			j.lifeline = process
		}
	}
	if pid > 0 {
		j.LauncherPID = pid
	}
	return nil
}
