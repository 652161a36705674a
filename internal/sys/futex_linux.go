package sys

import (
	"math"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The shared operations, not the private ones: the word is in several processes.
const (
	futexWait = 0
	futexWake = 1
)

// FutexWait sleeps while *word is value, until FutexWake or, if it is positive,
// the timeout. It may return early.
func FutexWait(word *atomic.Uint32, value uint32, timeout time.Duration) {
	var limit *unix.Timespec
	if timeout > 0 {
		spec := unix.NsecToTimespec(int64(timeout))
		limit = &spec
	}
	// Not the raw call: the collector would wait for this thread for ever.
	unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(value), uintptr(unsafe.Pointer(limit)), 0, 0)
}

// FutexWake wakes everything that sleeps on word.
func FutexWake(word *atomic.Uint32) {
	unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, math.MaxInt32, 0, 0, 0)
}

// Yield offers this thread's CPU to another thread.
func Yield() { unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
