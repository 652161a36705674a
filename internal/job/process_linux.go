package job

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
)

// sharesProcessGroup reports whether pid is in this process's group.
func sharesProcessGroup(pid int) bool {
	group, err := syscall.Getpgid(pid)
	return pid > 0 && err == nil && group == syscall.Getpgrp()
}

var batchDaemon = regexp.MustCompile(`^slurmstepd: \[\d+\.batch\]`)

// isBatchScript reports whether the parent of a task is the daemon that Slurm
// starts for a batch script.
func isBatchScript(task int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", task))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	var parent int
	if _, err := fmt.Sscan(rest, &parent); err != nil {
		return false
	}
	title, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", parent))
	return batchDaemon.Match(title)
}
