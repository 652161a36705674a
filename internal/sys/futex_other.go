//go:build !linux

package sys

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// sleepers stands in for the kernel's table, within one process: each channel
// is closed by the next wake on its word.
var sleepers = struct {
	sync.Mutex
	on map[*atomic.Uint32]chan struct{}
}{on: map[*atomic.Uint32]chan struct{}{}}

// FutexWait sleeps while *word is value, until FutexWake or, if it is positive,
// the timeout. It may return early.
func FutexWait(word *atomic.Uint32, value uint32, timeout time.Duration) {
	sleepers.Lock()
	if word.Load() != value {
		sleepers.Unlock()
		return
	}
	woken := sleepers.on[word]
	if woken == nil {
		woken = make(chan struct{})
		sleepers.on[word] = woken
	}
	sleepers.Unlock()

	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	select {
	case <-woken:
	case <-expired:
	}
}

// FutexWake wakes everything that sleeps on word.
func FutexWake(word *atomic.Uint32) {
	sleepers.Lock()
	defer sleepers.Unlock()
	if woken := sleepers.on[word]; woken != nil {
		close(woken)
		delete(sleepers.on, word)
	}
}

// Yield lets another goroutine use this thread.
func Yield() { runtime.Gosched() }
