package sys

import (
	"io/fs"
	"strconv"
	"strings"
)

// A memoryLimit is the machine's or one cgroup's. The figures are bytes.
type memoryLimit struct {
	name  string
	total int64
	used  int64 // leaving out caches, which the kernel can drop
	swap  int64 // how much could be moved out to make room
}

// room is the largest request that fits. Swap never lets one exceed the limit itself.
func (l memoryLimit) room() int64 {
	return min(l.total-l.used+l.swap, l.total) - min(l.total/marginShare, maxMargin)
}

func memoryLimits(root fs.FS) []memoryLimit {
	info := readFigures(root, "/proc/meminfo")
	machine := memoryLimit{name: "this machine's memory", total: info["MemTotal"], swap: info["SwapFree"]}
	// Not from MemAvailable, which counts the caches of ZFS as in use.
	for _, figure := range []string{"AnonPages", "Shmem", "SUnreclaim", "PageTables", "Hugetlb"} {
		machine.used += info[figure]
	}
	if machine.total == 0 {
		machine.total = TotalMemory()
	}
	var limits []memoryLimit
	if machine.total > 0 {
		limits = append(limits, machine)
	}

	groups := cgroupsOf(root, "memory")
	swap := machine.swap
	for _, g := range groups {
		if most, limited := readByteLimit(root, g.dir+"/memory.swap.max"); limited {
			swap = min(swap, max(most-readNumber(root, g.dir+"/memory.swap.current"), 0))
		}
	}
	for _, g := range groups {
		if g.v2 {
			limits = append(limits, v2MemoryLimits(root, g.dir, swap)...)
		} else {
			limits = append(limits, v1MemoryLimits(root, g.dir, swap)...)
		}
	}
	return limits
}

func v2MemoryLimits(root fs.FS, dir string, swap int64) []memoryLimit {
	file := dir + "/memory.max"
	total, limited := readByteLimit(root, file)
	if !limited {
		return nil
	}
	// Not "file", which includes shared memory.
	stat := readFigures(root, dir+"/memory.stat")
	caches := stat["active_file"] + stat["inactive_file"] + stat["slab_reclaimable"]
	used := max(readNumber(root, dir+"/memory.current")-caches, 0)
	return []memoryLimit{{"the cgroup limit in " + file, total, used, swap}}
}

func v1MemoryLimits(root fs.FS, dir string, swap int64) []memoryLimit {
	// The hierarchical limits include those of ancestors that a container cannot see.
	stat := readFigures(root, dir+"/memory.stat")
	var limits []memoryLimit
	for _, kind := range []struct {
		prefix, inherited string
		swap              int64
	}{
		{"/memory", "hierarchical_memory_limit", swap},
		{"/memory.memsw", "hierarchical_memsw_limit", 0}, // memory and swap together
	} {
		total, found := stat[kind.inherited]
		if found && total >= noByteLimit {
			continue
		}
		file := dir + kind.prefix + ".limit_in_bytes"
		name := "the limit of a cgroup above " + dir
		if own, limited := readByteLimit(root, file); limited && (!found || own <= total) {
			name, total = "the cgroup limit in "+file, own
		} else if !found {
			continue
		}
		// Version 1 does not say how much kernel memory is caches. Most usually is.
		caches := stat["total_active_file"] + stat["total_inactive_file"] + readNumber(root, dir+"/memory.kmem.usage_in_bytes")
		used := max(readNumber(root, dir+kind.prefix+".usage_in_bytes")-caches, 0)
		limits = append(limits, memoryLimit{name, total, used, kind.swap})
	}
	return limits
}

// noByteLimit is below the huge number that stands for none in version 1.
const noByteLimit = 1 << 62

// readByteLimit reports false for a file that is absent or sets no limit.
func readByteLimit(root fs.FS, name string) (int64, bool) {
	n, err := strconv.ParseInt(readFile(root, name), 10, 64)
	return n, err == nil && n < noByteLimit
}

// readNumber gives 0 for a file that holds none.
func readNumber(root fs.FS, name string) int64 {
	n, _ := strconv.ParseInt(readFile(root, name), 10, 64)
	return n
}

// readFigures reads lines such as "shmem 4096" or "Shmem: 4 kB", as bytes.
func readFigures(root fs.FS, name string) map[string]int64 {
	figures := map[string]int64{}
	for line := range strings.Lines(readFile(root, name)) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		n, _ := strconv.ParseInt(fields[1], 10, 64)
		if fields[len(fields)-1] == "kB" {
			n *= 1 << 10
		}
		figures[strings.TrimSuffix(fields[0], ":")] = n
	}
	return figures
}
