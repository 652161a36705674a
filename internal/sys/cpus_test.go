package sys

import (
	"runtime"
	"slices"
	"testing"
	"testing/fstest"
)

func TestAllowedAgreesWithTheRuntime(t *testing.T) {
	list := AllowedCPUs()
	if len(list) != runtime.NumCPU() || !slices.IsSorted(list) {
		t.Errorf("AllowedCPUs() = %v with %d CPUs", list, runtime.NumCPU())
	}
	if n := UsableCPUs(); n < 1 || n > len(list) {
		t.Errorf("UsableCPUs() = %d with %d CPUs", n, len(list))
	}
}

func TestQuota(t *testing.T) {
	const (
		v2 = "30 23 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"
		v1 = "31 23 0:27 /docker/x /set rw - cgroup cgroup rw,cpuset\n" +
			"32 23 0:28 /docker/x /cg rw - cgroup cgroup rw,cpu,cpuacct\n"
	)
	for _, tc := range []struct {
		name, groups, mounts string
		files                map[string]string
		want                 float64
	}{
		{"no cgroups", "", "", nil, 0},
		{"no limit", "0::/a\n", v2, map[string]string{"cg/a/cpu.max": "max 100000\n"}, 0},
		{"container", "0::/\n", v2, map[string]string{"cg/cpu.max": "150000 100000\n"}, 1.5},
		{"tighter parent", "0::/a/b\n", v2, map[string]string{
			"cg/a/b/cpu.max": "400000 100000\n", "cg/a/cpu.max": "50000 100000\n"}, 0.5},
		{"version 1 subtree", "5:cpuset:/docker/x\n4:cpu,cpuacct:/docker/x\n0::/\n", v1, map[string]string{
			"cg/cpu.cfs_quota_us": "200000\n", "cg/cpu.cfs_period_us": "100000\n"}, 2},
		{"version 1 no limit", "4:cpu,cpuacct:/docker/x\n", v1, map[string]string{
			"cg/cpu.cfs_quota_us": "-1\n", "cg/cpu.cfs_period_us": "100000\n"}, 0},
		{"another group's mount", "4:cpu,cpuacct:/docker/xy\n", v1, map[string]string{
			"cg/cpu.cfs_quota_us": "200000\n", "cg/cpu.cfs_period_us": "100000\n"}, 0},
	} {
		root := fstest.MapFS{
			"proc/self/cgroup":    {Data: []byte(tc.groups)},
			"proc/self/mountinfo": {Data: []byte(tc.mounts)},
		}
		for name, text := range tc.files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got, ok := cgroupQuota(root); got != tc.want || ok != (tc.want > 0) {
			t.Errorf("%s: got %v, %v; want %v", tc.name, got, ok, tc.want)
		}
	}
}
