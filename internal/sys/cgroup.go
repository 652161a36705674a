package sys

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupQuota finds the tightest limit on the process's cgroup and on the
// ancestors that it can see. root is the file system's root.
func cgroupQuota(root fs.FS) (float64, bool) {
	tightest := math.Inf(1)
	mounts := readFile(root, "/proc/self/mountinfo")
	for line := range strings.Lines(readFile(root, "/proc/self/cgroup")) {
		// "0::/path" in version 2, "4:cpu,cpuacct:/path" in version 1.
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) != 3 || parts[1] != "" && !listsCPU(parts[1]) {
			continue
		}
		v2 := parts[1] == ""
		for _, dir := range groupFolders(mounts, parts[2], v2) {
			if limit, ok := readLimit(root, dir, v2); ok {
				tightest = min(tightest, limit)
			}
		}
	}
	if math.IsInf(tightest, 1) {
		return 0, false
	}
	return tightest, true
}

// groupFolders lists the folders of group and its ancestors. A container may
// have only a subtree mounted.
func groupFolders(mountinfo, group string, v2 bool) []string {
	var dirs []string
	for line := range strings.Lines(mountinfo) {
		// "id parent dev subtree mountpoint ... - type source options"
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		wanted := v2 && system[0] == "cgroup2" || !v2 && system[0] == "cgroup" && listsCPU(system[2])
		below, inside := strings.CutPrefix(group+"/", strings.TrimSuffix(mount[3], "/")+"/")
		if !wanted || !inside {
			continue
		}
		for below = path.Clean("/" + below); below != "/"; below = path.Dir(below) {
			dirs = append(dirs, mount[4]+below)
		}
		dirs = append(dirs, mount[4])
	}
	return dirs
}

// readLimit reads one cgroup's limit. "max" and -1 stand for none.
func readLimit(root fs.FS, dir string, v2 bool) (float64, bool) {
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

func listsCPU(controllers string) bool {
	return slices.Contains(strings.Split(controllers, ","), "cpu")
}

// readFile gives "" for a file that cannot be read, which sets no limit.
func readFile(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, strings.TrimPrefix(name, "/"))
	return strings.TrimSpace(string(data))
}
