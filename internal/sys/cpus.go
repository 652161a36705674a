package sys

import (
	"math"
	"os"
	"runtime"
)

// AllowedCPUs lists, in rising order, the CPUs that the process may run on.
func AllowedCPUs() []int {
	if list := affinity(); len(list) > 0 {
		return list
	}
	list := make([]int, runtime.NumCPU())
	for i := range list {
		list[i] = i
	}
	return list
}

// CPUQuota is the CPU time that the process's cgroup and its ancestors allow, in
// CPUs. It reports false if there is no limit.
func CPUQuota() (float64, bool) { return cgroupQuota(os.DirFS("/")) }

// UsableCPUs is how many CPUs the process can keep busy. It is at least 1.
func UsableCPUs() int { return WithinCPUQuota(len(AllowedCPUs())) }

// WithinCPUQuota lowers a count of CPUs to the quota, rounded up.
func WithinCPUQuota(n int) int {
	if quota, ok := CPUQuota(); ok {
		return min(n, int(math.Ceil(quota)))
	}
	return n
}
