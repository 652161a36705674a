package job

import (
	"bytes"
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
func isBatchScript(task int) bool { return batchDaemon.Match(parentTitle(task)) }

// firstVariables returns those that Slurm started a task with, or nil if the process is no task.
func firstVariables(task int) map[string]string {
	if !bytes.HasPrefix(parentTitle(task), []byte("slurmstepd")) {
		return nil
	}
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", task))
	variables := map[string]string{}
	for entry := range strings.SplitSeq(string(environ), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	return variables
}

func parentTitle(pid int) []byte {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	var parent int
	if _, err := fmt.Sscan(rest, &parent); err != nil {
		return nil
	}
	title, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", parent))
	return title
}
