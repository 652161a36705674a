package sys

import (
	"os"

	"golang.org/x/sys/unix"
)

// MaxCPUs is the most that Linux can be built for.
const MaxCPUs = 8192

// affinity asks about the main thread, since another one may be bound for a
// moment in order to start a child.
func affinity() []int {
	set := unix.NewCPUSet(MaxCPUs)
	if unix.SchedGetaffinityDynamic(os.Getpid(), set) != nil {
		return nil
	}
	var list []int
	for cpu := range MaxCPUs {
		if set.IsSet(cpu) {
			list = append(list, cpu)
		}
	}
	return list
}

// BindThread ties the calling thread to cpus until restore is called. A child
// started meanwhile is bound from its first instruction, and so is every thread
// that it makes. Precondition: the goroutine is locked to its thread.
func BindThread(cpus []int) (restore func(), err error) {
	before, only := unix.NewCPUSet(MaxCPUs), unix.NewCPUSet(MaxCPUs)
	for _, cpu := range cpus {
		only.Set(cpu)
	}
	if err := unix.SchedGetaffinityDynamic(0, before); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	if err := unix.SchedSetaffinityDynamic(0, only); err != nil {
		return nil, os.NewSyscallError("sched_setaffinity", err)
	}
	return func() { _ = unix.SchedSetaffinityDynamic(0, before) }, nil
}
