package sys

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// A cgroup is a folder of files that set limits and count what is used.
type cgroup struct {
	dir string
	v2  bool
}

// cgroupsOf lists the cgroups in which a controller, such as "cpu", may limit the
// process: its own, and the ancestors that it can see. root is the file system's root.
func cgroupsOf(root fs.FS, controller string) []cgroup {
	var groups []cgroup
	mounts := readFile(root, "/proc/self/mountinfo")
	for line := range strings.Lines(readFile(root, "/proc/self/cgroup")) {
		// "0::/path" in version 2, "4:cpu,cpuacct:/path" in version 1.
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) != 3 || parts[1] != "" && !lists(parts[1], controller) {
			continue
		}
		v2 := parts[1] == ""
		for _, dir := range groupFolders(mounts, parts[2], controller, v2) {
			groups = append(groups, cgroup{dir, v2})
		}
	}
	return groups
}

// groupFolders lists the folders of group and its ancestors. A container may
// have only a subtree mounted.
func groupFolders(mountinfo, group, controller string, v2 bool) []string {
	var dirs []string
	for line := range strings.Lines(mountinfo) {
		// "id parent dev subtree mountpoint ... - type source options"
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		wanted := v2 && system[0] == "cgroup2" || !v2 && system[0] == "cgroup" && lists(system[2], controller)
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

func lists(controllers, controller string) bool {
	return slices.Contains(strings.Split(controllers, ","), controller)
}

// readFile gives "" for a file that cannot be read, which sets no limit.
func readFile(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, strings.TrimPrefix(name, "/"))
	return strings.TrimSpace(string(data))
}
