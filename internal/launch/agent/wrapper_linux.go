package agent

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// followWrapped keeps a rank going when the signal that asks it to save has killed
// only a wrapper, such as a shell or "go run". The wrapper's orphans are now the
// agent's children, and each that heeds the signal stands for the rank in turn.
// It reports whether there was one to take the place of pid, which has ended.
func (a *agent) followWrapped(r *rank, pid int, status unix.WaitStatus) bool {
	byStopSignal := status.Signaled() && status.Signal() == a.stopSignal
	if pid == r.pid && !byStopSignal || !r.spoke.Load() || unix.Kill(-r.pid, 0) != nil {
		return false
	}
	if a.groups == nil {
		a.groups = map[int][]int{}
		for _, p := range sys.Processes() {
			if group, err := unix.Getpgid(p.ID); err == nil {
				a.groups[group] = append(a.groups[group], p.ID)
			}
		}
	}
	for _, member := range a.groups[r.pid] {
		if isChild(member) && !ignores(member, a.stopSignal) {
			a.running[member] = r
			return true
		}
	}
	return false
}

func isChild(pid int) bool {
	return unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
}

func ignores(pid int, sig unix.Signal) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nSigIgn:")
	var mask uint64
	_, err := fmt.Sscanf(rest, "%x", &mask)
	return err == nil && mask&(1<<(sig-1)) != 0
}
