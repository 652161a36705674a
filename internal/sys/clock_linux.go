package sys

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Monotonic reads the clock that all the machine's processes share.
func Monotonic() time.Duration { return clock(unix.CLOCK_MONOTONIC) }

// CPUTime is how long this process has run.
func CPUTime() time.Duration { return clock(unix.CLOCK_PROCESS_CPUTIME_ID) }

func clock(id int32) time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(id, &t) // fails only for an unknown clock
	return time.Duration(t.Nano())
}

// CurrentCPU is the one that the caller was on a moment ago, or 0 if that is not known.
func CurrentCPU() int {
	var cpu uint32
	unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0)
	return int(cpu)
}
