//go:build (amd64 || arm64) && !go1.28

package sys

import (
	"runtime"
	"sync"
	"testing"
)

// The runtime itself locks the goroutine that initializes packages.
var lockedAtStartUp = MayBeLockedToThread()

func TestMayBeLockedToThreadIsExact(t *testing.T) {
	if !lockedAtStartUp {
		t.Error("the goroutine that initializes packages is not seen as locked")
	}
	want := func(when string, locked bool) {
		runtime.Gosched()
		if got := MayBeLockedToThread(); got != locked {
			t.Errorf("%s: got %v", when, got)
		}
	}
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			want("at first", false)
			runtime.LockOSThread()
			want("locked", true)
			all.Go(func() { want("made by a locked goroutine", false) })
			runtime.LockOSThread()
			runtime.GC()
			runtime.UnlockOSThread()
			want("locked twice and unlocked once", true)
			runtime.UnlockOSThread()
			want("unlocked", false)
		})
	}
	all.Wait()
}
