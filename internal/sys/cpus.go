package sys

import (
	"io/fs"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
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

// cgroupQuota is CPUQuota, with root as the file system's root.
func cgroupQuota(root fs.FS) (float64, bool) {
	tightest := math.Inf(1)
	for _, g := range cgroupsOf(root, "cpu") {
		if quota, ok := readQuota(root, g.dir, g.v2); ok {
			tightest = min(tightest, quota)
		}
	}
	if math.IsInf(tightest, 1) {
		return 0, false
	}
	return tightest, true
}

// readQuota reads one cgroup's quota. "max" and -1 stand for none.
func readQuota(root fs.FS, dir string, v2 bool) (float64, bool) {
	var quota, period string
	if v2 {
		quota, period, _ = strings.Cut(readFile(root, dir+"/cpu.max"), " ")
	} else {
		quota, period = readFile(root, dir+"/cpu.cfs_quota_us"), readFile(root, dir+"/cpu.cfs_period_us")
	}
	q, _ := strconv.ParseFloat(quota, 64)
	p, _ := strconv.ParseFloat(period, 64)
	return q / p, q > 0 && p > 0
}
