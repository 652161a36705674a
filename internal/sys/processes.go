package sys

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// A Process is a line of the process table.
type Process struct {
	ID, Parent, Session int
	State               rune // as ps shows it: 'T' is stopped, 'Z' has exited
}

// Processes lists the processes that this one can see.
func Processes() []Process {
	entries, _ := os.ReadDir("/proc")
	var all []Process
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil {
			continue // it has just gone
		}
		// The command's name comes first, in parentheses, and may hold anything.
		fields := stat[bytes.LastIndexByte(stat, ')')+1:]
		p, group := Process{ID: id}, 0
		if _, err := fmt.Sscanf(string(fields), " %c %d %d %d", &p.State, &p.Parent, &group, &p.Session); err == nil {
			all = append(all, p)
		}
	}
	return all
}
