package sys

import (
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"testing"
	"testing/fstest"
)

const mib = 1 << 20

type files = map[string]string

func mibs(n int64) string { return fmt.Sprintln(n * mib) }

// fakeRoot is a machine of 8 GiB, 1 GiB of it in use, on which the process is in
// the cgroup /a/b of the given version.
func fakeRoot(version int, more files) fstest.MapFS {
	all := files{
		"proc/meminfo":        "MemTotal: 8388608 kB\nCached: 6000000 kB\nAnonPages: 524288 kB\nShmem: 524288 kB\n",
		"proc/self/cgroup":    "0::/a/b\n",
		"proc/self/mountinfo": "30 23 0:26 / /cg rw - cgroup2 cgroup2 rw\n",
	}
	if version == 1 {
		all["proc/self/cgroup"] = "4:memory:/a/b\n0::/\n"
		all["proc/self/mountinfo"] = "31 23 0:27 / /cg rw - cgroup cgroup rw,memory\n"
	}
	maps.Copy(all, more)
	root := fstest.MapFS{}
	for name, text := range all {
		root[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return root
}

func TestMemoryLimitIsNamed(t *testing.T) {
	const (
		withSwap = "MemTotal: 8388608 kB\nSwapFree: 8388608 kB\n"
		v1None   = "9223372036854771712\n"
	)
	for _, tc := range []struct {
		name          string
		version       int
		files         files
		fits, refused int64 // MiB
		want          string
	}{
		{"machine", 2, files{"cg/a/b/memory.max": "max\n"}, 7000, 7200, "machine's memory is 8192 MiB, and 1024 MiB is in use"},
		{"own group", 2, files{"cg/a/b/memory.max": mibs(100)}, 90, 101, "/cg/a/b/memory.max is 100 MiB"},
		{"fuller parent", 2, files{
			"cg/a/b/memory.max": mibs(100), "cg/a/memory.max": mibs(200), "cg/a/memory.current": mibs(150),
		}, 40, 51, "/cg/a/memory.max is 200 MiB, and 150 MiB is in use"},
		{"caches but not shared memory", 2, files{
			"cg/memory.max": mibs(100), "cg/memory.current": mibs(100),
			"cg/memory.stat": "file " + mibs(90) + "shmem " + mibs(30) + "active_file " + mibs(20) + "inactive_file " + mibs(40),
		}, 50, 61, "40 MiB is in use"},
		{"some swap", 2, files{
			"proc/meminfo": withSwap, "cg/a/b/memory.max": mibs(100), "cg/a/b/memory.current": mibs(100),
			"cg/a/memory.swap.max": mibs(50), "cg/a/memory.swap.current": mibs(20),
		}, 20, 31, "memory.max"},
		{"ample swap", 2, files{"proc/meminfo": withSwap, "cg/memory.max": mibs(100), "cg/memory.current": mibs(100)}, 90, 101, "memory.max"},
		{"version 1 no limit", 1, files{"cg/a/b/memory.limit_in_bytes": v1None}, 7000, 7200, "machine's"},
		{"version 1 parent", 1, files{
			"cg/a/b/memory.limit_in_bytes": v1None, "cg/a/b/memory.stat": "hierarchical_memory_limit " + mibs(100),
			"cg/a/memory.limit_in_bytes": mibs(100), "cg/a/memory.usage_in_bytes": mibs(90),
			"cg/a/memory.stat": "total_inactive_file " + mibs(50) + "hierarchical_memory_limit " + mibs(100),
		}, 50, 61, "/cg/a/memory.limit_in_bytes is 100 MiB, and 40 MiB is in use"},
		{"version 1 hidden parent", 1, files{
			"cg/memory.limit_in_bytes": v1None, "cg/memory.stat": "hierarchical_memory_limit " + mibs(100),
		}, 90, 101, "a cgroup above /cg is 100 MiB"},
		{"version 1 swap", 1, files{
			"proc/meminfo": withSwap, "cg/memory.limit_in_bytes": mibs(100), "cg/memory.usage_in_bytes": mibs(100),
			"cg/memory.memsw.limit_in_bytes": mibs(150), "cg/memory.memsw.usage_in_bytes": mibs(100),
		}, 40, 51, "memory.memsw.limit_in_bytes is 150 MiB"},
	} {
		c := memoryChecker{root: fakeRoot(tc.version, tc.files)}
		if err := c.check(tc.fits * mib); err != nil {
			t.Errorf("%s: %d MiB: %v", tc.name, tc.fits, err)
		}
		if err := c.check(tc.refused * mib); !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%s: %d MiB: %v; want %q", tc.name, tc.refused, err, tc.want)
		}
	}
}

// countingFS counts the readings of the limits.
type countingFS struct {
	fs.FS
	readings int
}

func (c *countingFS) Open(name string) (fs.File, error) {
	if name == "proc/meminfo" {
		c.readings++
	}
	return c.FS.Open(name)
}

func TestManyRequestsStopAtTheLimitAndFewReadIt(t *testing.T) {
	const limit, size = 256 * mib, 16 << 10
	root := fakeRoot(2, files{"cg/memory.max": fmt.Sprint(limit), "cg/memory.current": "0"})
	counter := &countingFS{FS: root}
	c := memoryChecker{root: counter}
	used := 0
	for used <= limit && c.check(size) == nil {
		used += size
		root["cg/memory.current"].Data = fmt.Append(nil, used)
	}
	if used > limit || used < limit*9/10 || counter.readings > used/size/5 {
		t.Errorf("%d of %d bytes passed, in %d requests with %d readings", used, limit, used/size, counter.readings)
	}
}

func BenchmarkCheckMemory(b *testing.B) {
	for _, size := range []int64{4 << 10, 32 * mib} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				if err := CheckMemory(size); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
