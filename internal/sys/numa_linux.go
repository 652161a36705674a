package sys

import (
	"os"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// HasNUMA reports whether the machine has more than one node of memory.
func HasNUMA() bool {
	_, err := os.Stat("/sys/devices/system/node/node1")
	return err == nil
}

// MoveHere moves the whole pages of a shared mapping to the caller's node. Other
// processes may be using them; any page that one has already touched stays where it is.
func MoveHere(memory []byte) error {
	const policyLocal, flagMove = 4, 2
	page := os.Getpagesize()
	memory = memory[min(int(-Address(memory)%uintptr(page)), len(memory)):]
	memory = memory[:len(memory)/page*page]
	// Only pages that this process has mapped can move. The compiler keeps an atomic load.
	for offset := 0; offset < len(memory); offset += page {
		At[atomic.Uint32](memory[offset:]).Load()
	}
	_, _, errno := unix.Syscall6(unix.SYS_MBIND, Address(memory), uintptr(len(memory)), policyLocal, 0, 0, flagMove)
	runtime.KeepAlive(memory)
	if errno != 0 {
		return os.NewSyscallError("mbind", errno)
	}
	return nil
}
