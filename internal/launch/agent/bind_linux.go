package agent

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// coresFirst orders the allowed CPUs so that no two ranks share a core's
// hardware threads while another core is idle.
func coresFirst() []int {
	allowed := slices.Clone(sys.AllowedCPUs())
	thread := map[int]int{}  // which of its core's threads a CPU is
	seen := map[string]int{} // threads so far, by core
	for _, cpu := range allowed {
		if core, err := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)); err == nil {
			thread[cpu] = seen[string(core)]
			seen[string(core)]++
		}
	}
	slices.SortStableFunc(allowed, func(a, b int) int { return cmp.Compare(thread[a], thread[b]) })
	return allowed
}

// bindThread ties the calling thread to one CPU. A child started meanwhile is
// bound from its first instruction, and so is every thread that it makes.
func bindThread(cpu int) (restore func(), err error) {
	var before, only unix.CPUSet
	only.Set(cpu)
	if err := cmp.Or(unix.SchedGetaffinity(0, &before), unix.SchedSetaffinity(0, &only)); err != nil {
		return nil, fmt.Errorf("cannot bind to CPU %d: %w", cpu, err)
	}
	return func() { _ = unix.SchedSetaffinity(0, &before) }, nil
}
