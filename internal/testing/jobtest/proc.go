package jobtest

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

// Stopped reports whether every thread of a process has stopped. It is true, with an error, of one that has gone.
func Stopped(pid int) (bool, error) {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	return !slices.ContainsFunc(threads, func(thread os.DirEntry) bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/stat", pid, thread.Name()))
		return !strings.Contains(string(stat), ") T ")
	}), err
}

// LeavesNoDescriptor fails if a number of rounds leave more descriptors open. One more
// round comes first, since the runtime keeps some from its first use of the network.
func LeavesNoDescriptor(t *testing.T, rounds int, round func(*testing.T)) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would close what was forgotten
	count := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		return len(open)
	}
	t.Run("warm-up", round)
	before := count()
	for range rounds {
		t.Run("counted", round)
	}
	// The end of a context closes some on goroutines of their own, which may still be at it.
	for deadline := time.Now().Add(hangLimit); count() > before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d descriptors became %d", before, count())
		}
	}
}
