package output

import (
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"
)

// Busy is how many of this machine's CPUs went to others during a run, on average:
// to other processes, or to a hypervisor. It is zero if that was too little to matter.
type Busy float64

const (
	leastBusy = 0.2
	tick      = 10 * time.Millisecond // the unit of /proc's counts
	slack     = 8 * tick              // each of the eight counts is rounded
)

// Warnings is a sentence if the machine was busy.
func (b Busy) Warnings() []string {
	if b == 0 {
		return nil
	}
	return []string{fmt.Sprintf("The machine was busy: others kept %.1f CPUs busy during the run, so these times may be too long.", b)}
}

// WatchOthers returns a function that tells how busy the machine has been since.
// This process's children count as its own once it has waited for them.
func WatchOthers() func() Busy {
	root := os.DirFS("/")
	start, before := time.Now(), othersTime(root)
	return func() Busy { return busy(othersTime(root)-before, time.Since(start)) }
}

func busy(others, elapsed time.Duration) Busy {
	if (others - slack).Seconds() < leastBusy*elapsed.Seconds() {
		return 0
	}
	return Busy(others.Seconds() / elapsed.Seconds())
}

// othersTime is the CPU time that others have had, or zero where there is no /proc.
// It leaves out interrupts, which the benchmark's own sockets cause.
func othersTime(root fs.FS) time.Duration {
	machine, _ := fs.ReadFile(root, "proc/stat")
	self, _ := fs.ReadFile(root, "proc/self/stat")
	afterName := string(self)[strings.LastIndexByte(string(self), ')')+1:]
	const user, nice, system, stolen = 1, 2, 3, 8
	const ownUser, ownSystem, childUser, childSystem = 11, 12, 13, 14
	return ticks(string(machine), user, nice, system, stolen) - ticks(afterName, ownUser, ownSystem, childUser, childSystem)
}

// ticks adds up the fields of text at the given positions.
func ticks(text string, positions ...int) (sum time.Duration) {
	fields := strings.Fields(text)
	for _, at := range positions {
		if at < len(fields) {
			n, _ := strconv.ParseInt(fields[at], 10, 64)
			sum += time.Duration(n) * tick
		}
	}
	return sum
}
