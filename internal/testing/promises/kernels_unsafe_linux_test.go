package promises

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// withoutAdvice makes one kind of madvise fail for the calling goroutine, as on a kernel that lacks it.
func withoutAdvice(advice uint32, errno unix.Errno) {
	const load, skipUnless = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	const number, thirdArgument = 0, 32
	filter := []unix.SockFilter{
		{Code: load, K: number},
		{Code: skipUnless, K: unix.SYS_MADVISE, Jf: 3},
		{Code: load, K: thirdArgument},
		{Code: skipUnless, K: advice, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	runtime.LockOSThread()
	ok(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, failure := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program)))
	check(failure == 0, "seccomp: %v", failure)
}

// isResident reports whether the page at which memory starts is in RAM.
func isResident(memory []byte) bool {
	var state byte
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, sys.Address(memory), 1, uintptr(unsafe.Pointer(&state)))
	check(errno == 0, "mincore: %v", errno)
	return state&1 != 0
}

func TestAShortageSaysIfTheSystemCannotFreeSharedMemory(t *testing.T) {
	processes{layout: "AA"}.run(t, func(r *rank) {
		_, err := comm.Alloc[byte](r.world, 1<<50)
		check(!strings.Contains(err.Error(), "MADV_REMOVE"), "got %v", err)
		withoutAdvice(unix.MADV_REMOVE, unix.ENOSYS) // as under gVisor
		r.cycleRegions(mib)
		_, err = comm.Alloc[byte](r.world, 1<<50)
		fails(err, comm.ErrInvalid, "MADV_REMOVE", "until the job ends")
		_, err = hierarchy.Share[byte](r.ctx, r.world, 1<<45, nil)
		fails(err, comm.ErrInvalid, "MADV_REMOVE", "until the job ends")
	})
}

func TestPagesMoveToTheirNodeBeforeLinux514(t *testing.T) {
	const size = 4 * mib
	mapFile := func() []byte {
		f := must(sys.NewSealed(size))
		defer f.Close()
		return must(unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	}
	probe := mapFile()
	defer unix.Munmap(probe)
	if err := sys.MoveHere(probe); errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		t.Skip("this kernel or container moves no pages:", err)
	}
	processes{layout: "A"}.run(t, func(*rank) {
		withoutAdvice(unix.MADV_POPULATE_READ, unix.EINVAL)
		before := statusBytes("RssShmem")
		ok(sys.MoveHere(mapFile()))
		check(statusBytes("RssShmem")-before > size/2, "the pages were not mapped, so none could move")
		check(strings.Contains(string(must(os.ReadFile("/proc/self/numa_maps"))), " local "), "no policy is set")
	})
}
