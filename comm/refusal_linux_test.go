package comm_test

import (
	"os"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// refuse makes system calls fail on all of this process's threads, as a container's profile may.
func refuse(calls ...uint32) {
	const returns = unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // load the call's number
	for _, call := range calls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: returns, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)})
	}
	filter = append(filter, unix.SockFilter{Code: returns, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}

	runtime.LockOSThread() // both settings must be made on one thread
	defer runtime.UnlockOSThread()
	ok(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	check(thread == 0 && errno == 0, "seccomp: %v, thread %d", errno, thread)
}

var ownByte = []byte{1}

func TestLargeMessagesArriveWhenSingleCopyIsRefused(t *testing.T) {
	for when, round := range map[string]int{"from-the-start": 0, "after-the-probe": 4} {
		t.Run(when, func(t *testing.T) {
			over(t, []transport{singleCopy}, processes, func(r *rank) {
				buf := r.buffer(jobtest.Rounds(2, 8)<<20 + 1)
				for n := range 8 {
					if n == round && r.id < 2 { // so that rank 2 has one-sided trouble with each
						refuse(unix.SYS_PROCESS_VM_READV)
						equal(sys.ReadProcess(os.Getpid(), ownByte, sys.Address(ownByte)), error(unix.EPERM))
					}
					r.relay(buf, n)
				}
				ok(coll.Bcast(r.ctx, r.c, fill(buf, r.id), 1))
				verify(buf, 1)
				ok(coll.Allreduce(r.ctx, r.c, fill(buf, 9), buf, coll.BXor))
				verify(buf, 9)
			})
		})
	}
}

func TestAllocFallsBackOnTheHeap(t *testing.T) {
	over(t, []transport{allocated}, processes, func(r *rank) {
		if r.id != 0 {
			refuse(unix.SYS_FALLOCATE)
		}
		buf := r.buffer(r.large())
		untouched(buf)
		r.relay(buf, 1)
		ok(comm.Free(r.c, buf))
		fails(comm.Free(r.c, buf), comm.ErrInvalid)
	})
}

// relay passes a message round the ring one rank at a time, so that each sender is free to help.
func (r *rank) relay(buf []byte, seed int) {
	if r.id == 0 {
		ok(comm.Send(r.ctx, r.c, fill(buf, seed), r.next(), 0))
	}
	clear(buf)
	must(comm.Recv(r.ctx, r.c, buf, r.previous(), 0))
	verify(buf, seed)
	if r.id != 0 {
		ok(comm.Send(r.ctx, r.c, buf, r.next(), 0))
	}
}
