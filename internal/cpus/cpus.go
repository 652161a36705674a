// Package cpus tells how much processor this process may use.
package cpus

import (
	"math"
	"os"
	"runtime"
)

// Allowed lists, in rising order, the CPUs that the process may run on.
func Allowed() []int {
	if list := affinity(); len(list) > 0 {
		return list
	}
	list := make([]int, runtime.NumCPU())
	for i := range list {
		list[i] = i
	}
	return list
}

// Quota is the CPU time that the process's cgroup and its ancestors allow, in
// CPUs. It reports false if there is no limit.
func Quota() (float64, bool) { return cgroupQuota(os.DirFS("/")) }

// Usable is how many CPUs the process can keep busy. It is at least 1.
func Usable() int { return WithinQuota(len(Allowed())) }

// WithinQuota lowers a count of CPUs to the quota, rounded up.
func WithinQuota(n int) int {
	if quota, ok := Quota(); ok {
		return min(n, int(math.Ceil(quota)))
	}
	return n
}
