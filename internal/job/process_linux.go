package job

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
)

// isCommandOfShell reports whether this process has a terminal, and a process group
// apart from task's. An interactive shell gives a command that; a wrapper does not.
func isCommandOfShell(task int) bool {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	terminal.Close()
	group, err := syscall.Getpgid(task)
	return err != nil || group != syscall.Getpgrp()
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
