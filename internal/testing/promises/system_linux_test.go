package promises

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/coll"
)

const mib = 1 << 20

func (r *rank) processIDs() []int { return must(coll.AllgatherValue(r.ctx, r.world, os.Getpid())) }

func (r *rank) stop(pid int) {
	ok(unix.Kill(pid, unix.SIGSTOP))
	r.awaitStop(pid)
}

// awaitStop returns once every thread of a process has stopped.
func (r *rank) awaitStop(pid int) {
	r.until("a process to stop", func() bool {
		return !slices.ContainsFunc(must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))), func(path string) bool {
			status, err := os.ReadFile(path)
			return err == nil && !strings.Contains(string(status), "T (stopped)")
		})
	})
}

func resume(pid int) { ok(unix.Kill(pid, unix.SIGCONT)) }

// statusBytes reads a size, such as VmPTE, from this process's status.
func statusBytes(field string) int {
	status := must(os.ReadFile("/proc/self/status"))
	return must(strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)[1]))) << 10
}

// liveHeap is the size of the objects that this process can still reach.
func liveHeap() int {
	runtime.GC()
	runtime.GC() // a sync.Pool survives one
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func cpuTime() time.Duration {
	var used unix.Timespec
	ok(unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used))
	return time.Duration(used.Nano())
}

// sockets lists this process's descriptors that are sockets.
func sockets() (fds []int) {
	for _, entry := range must(os.ReadDir("/proc/self/fd")) {
		if target, _ := os.Readlink("/proc/self/fd/" + entry.Name()); strings.HasPrefix(target, "socket:") {
			fds = append(fds, must(strconv.Atoi(entry.Name())))
		}
	}
	return fds
}

// setLimit is ulimit for a process that is already running.
func setLimit(resource, value int) {
	ok(unix.Setrlimit(resource, &unix.Rlimit{Cur: uint64(value), Max: uint64(value)}))
}

func needsDescriptors(t *testing.T, n int) {
	var limit unix.Rlimit
	ok(unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	if limit.Cur < uint64(n) {
		t.Skipf("needs ulimit -n %d", n)
	}
}
