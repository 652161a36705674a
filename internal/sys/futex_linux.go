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

// LongestSleep bounds any one blocking system call. In Go 1.26 a stop of the
// world can miss a thread that is just entering one, and the whole process then
// stands still until that call returns, or for up to a minute.
const LongestSleep = time.Second

// FutexWait sleeps while *word is value, until FutexWake or, if it is positive,
// the timeout. It may return early.
func FutexWait(word *atomic.Uint32, value uint32, timeout time.Duration) {
	if timeout <= 0 || timeout > LongestSleep {
		timeout = LongestSleep
	}
	limit := unix.NsecToTimespec(int64(timeout))
	// Syscall6 tells the runtime that this thread blocks. With RawSyscall6, a
	// garbage collection would wait for the sleep to end.
	unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(value), uintptr(unsafe.Pointer(&limit)), 0, 0)
}

// FutexWake wakes everything that sleeps on word.
func FutexWake(word *atomic.Uint32) {
	unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, math.MaxInt32, 0, 0, 0)
}

// Yield lets another thread use this one's CPU.
func Yield() { unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
