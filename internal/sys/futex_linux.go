package sys

import (
	"math"
	"sync/atomic"
	"syscall"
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
	if timeout <= 0 {
		sleepLong(word, value, &unix.Timespec{Sec: int64(LongestSleep / time.Second)})
		return
	}
	limit := unix.NsecToTimespec(int64(min(timeout, LongestSleep)))
	// Syscall6 tells the runtime that this thread blocks. With RawSyscall6, a
	// garbage collection would wait for the sleep to end.
	unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(value), uintptr(unsafe.Pointer(&limit)), 0, 0)
}

// sleepLong hands the thread's processor back to the runtime before it sleeps.
// After Syscall6 the runtime's monitor would have to take it, and would then wake
// fifty times in the next few milliseconds, on a CPU that a rank is using.
//
// The stack must not grow between the two calls of the runtime.
//
//go:nosplit
//go:norace
func sleepLong(word *atomic.Uint32, value uint32, limit *unix.Timespec) {
	entersyscallblock()
	syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(value), uintptr(unsafe.Pointer(limit)), 0, 0)
	exitsyscall()
}

// The runtime keeps these two for other packages: see go.dev/issue/67401.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// FutexWake wakes everything that sleeps on word.
func FutexWake(word *atomic.Uint32) {
	unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, math.MaxInt32, 0, 0, 0)
}

// Yield lets another thread use this one's CPU.
func Yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
