// Package process starts a rank's process and says how it ended, for shmrun's agent
// and for package spawn. Users' programs link it, so it knows nothing of hosts.
package process

import "syscall"

// Where a rank finds its sockets: above the descriptors that wrapper scripts
// like to take, and low enough for any shell to name.
const (
	PMIFD     = 7
	ControlFD = 8
)

// minProcs keeps a rank's other goroutines running while one spins in a wait.
const minProcs = 2

// Procs is the GOMAXPROCS of each of so many ranks that share some CPUs.
func Procs(cpus, ranks int) int { return max(cpus/ranks, minProcs) }

// SignalCode is the exit code that a shell gives a process killed by sig.
func SignalCode(sig syscall.Signal) int { return 128 + int(sig) }
