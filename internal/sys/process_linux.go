package sys

import (
	"bytes"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ReadProcess fills dst from address in process pid. Keep dst to a few MiB:
// the goroutine cannot be preempted meanwhile.
func ReadProcess(pid int, dst []byte, address uintptr) error {
	here := unix.Iovec{Base: unsafe.SliceData(dst)}
	here.SetLen(len(dst))
	there := unix.RemoteIovec{Base: address, Len: len(dst)}
	n, _, errno := unix.RawSyscall6(unix.SYS_PROCESS_VM_READV, uintptr(pid), uintptr(unsafe.Pointer(&here)), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
	if errno != 0 {
		return errno
	}
	if int(n) != len(dst) {
		return unix.EFAULT
	}
	return nil
}

// AllowDescendantsOf lets the processes started by pid copy from this
// one where Yama would forbid it. Without Yama there is nothing to allow.
func AllowDescendantsOf(pid int) {
	if pid > 1 {
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(pid), 0, 0, 0)
	}
}

// probeText is static, so its address stays good.
var probeText = []byte("shmcomm")

// ProbeSingleCopy says why ranks on this machine could not copy straight
// between their processes, or returns nil.
func ProbeSingleCopy() error {
	if err := ReadProcess(os.Getpid(), make([]byte, len(probeText)), Address(probeText)); err != nil {
		return fmt.Errorf("process_vm_readv is refused (%w); a seccomp profile or an emulator is the usual cause", err)
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if s := string(bytes.TrimSpace(scope)); s == "3" || s == "2" && os.Geteuid() != 0 {
		return fmt.Errorf("kernel.yama.ptrace_scope is %s; it needs 0 or 1", s)
	}
	return nil
}
