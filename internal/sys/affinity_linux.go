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
