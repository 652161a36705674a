package sys

import (
	"fmt"
	"io/fs"
	"path"
)

// A Domain is a kind of thing that several CPUs may share.
type Domain string

const (
	Core   Domain = "core"
	L3     Domain = "l3" // a last-level cache
	NUMA   Domain = "numa"
	Socket Domain = "socket"
)

// Group divides cpus by the domain that they are in, and keeps their order. root
// is the file system's root. Where Linux does not say, each CPU is a core, and
// all share every larger domain.
func (d Domain) Group(root fs.FS, cpus []int) [][]int {
	var groups [][]int
	position := map[string]int{}
	for _, cpu := range cpus {
		name := d.of(root, cpu)
		if _, seen := position[name]; !seen || name == "" && d == Core {
			position[name] = len(groups)
			groups = append(groups, nil)
		}
		groups[position[name]] = append(groups[position[name]], cpu)
	}
	return groups
}

// of names the domain that cpu is in, or returns "".
func (d Domain) of(root fs.FS, cpu int) string {
	dir := fmt.Sprintf("sys/devices/system/cpu/cpu%d/", cpu)
	switch d {
	case Core:
		return readFile(root, dir+"topology/thread_siblings_list")
	case L3:
		return readFile(root, dir+"cache/index3/shared_cpu_list")
	case Socket:
		return readFile(root, dir+"topology/physical_package_id")
	case NUMA:
		if nodes, _ := fs.Glob(root, dir+"node[0-9]*"); len(nodes) > 0 {
			return path.Base(nodes[0])
		}
	}
	return ""
}
