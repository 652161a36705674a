package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func init() {
	programs["cpus"] = func() { fmt.Println(sys.AllowedCPUs(), os.Getenv("GOMAXPROCS")) }
	programs["on-a-large-machine"] = func() {
		runtime.LockOSThread()
		if err := refuseSmallCPUMasks(); err != nil {
			panic(err)
		}
		panic(syscall.Exec(os.Args[1], os.Args[1:], os.Environ()))
	}
}

// refuseSmallCPUMasks makes the kernel answer this thread and its descendants as
// one with more than 1,024 CPUs does.
func refuseSmallCPUMasks() error {
	const callOffset, secondArgumentOffset, smallMask = 0, 24, 1024 / 8
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: callOffset},
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: unix.SYS_SCHED_GETAFFINITY, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: secondArgumentOffset},
		{Code: unix.BPF_JMP | unix.BPF_JGT, K: smallMask, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EINVAL)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

func TestBindingWorksWithALargeCPUMask(t *testing.T) {
	t.Parallel()
	job := jobtest.Launcher(t, jobtest.Self(), "on-a-large-machine", jobtest.Shmrun(t), "-n", "1", "-bind-to", "core", jobtest.Self(), "cpus")
	job.Env = append(job.Env, "GOMAXPROCS=")
	wantLines(t, job.Run().Succeeded(t), fmt.Sprint(sys.AllowedCPUs()[:1], " 2"))
}

func TestARankIsBoundToSeveralCPUs(t *testing.T) {
	everywhere(t, func(t *testing.T, where []string) {
		allowed := sys.AllowedCPUs()
		for binding, cpus := range map[string][]int{
			fmt.Sprint("-cpus-per-rank=", len(allowed)): allowed,
			"-bind-to=socket": sys.Socket.Group(os.DirFS("/"), allowed)[0],
			"-bind-to=NUMA":   sys.NUMA.Group(os.DirFS("/"), allowed)[0],
			"-bind-to=l3":     sys.L3.Group(os.DirFS("/"), allowed)[0],
		} {
			job := jobtest.Command(t, append(where, binding, "-n", "1", jobtest.Self(), "cpus")...)
			job.Env = append(job.Env, "GOMAXPROCS=")
			wantLines(t, job.Run().Succeeded(t), fmt.Sprint(cpus, " ", max(2, sys.WithinCPUQuota(len(cpus)))))
		}
		jobtest.Run(t, append(where, fmt.Sprint("-cpus-per-rank=", len(allowed)+1), "true")...).Ended(t, 1, "may use only")
	})
}

// A thread that sleeps in a system call without limit can stall the Go runtime.
func TestNoThreadWaitsInAReadOfStandardInput(t *testing.T) {
	t.Parallel()
	job := jobtest.Command(t, append(rsh(t, login), "-H", "far-a", "cat")...)
	input, err := job.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	job.Start()
	fmt.Fprintln(input, "up")
	job.Await("up", 1)
	for range 20 {
		for _, p := range job.Processes() {
			if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", p.ID)); string(name) != "shmrun\n" {
				continue
			}
			threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/syscall", p.ID))
			for _, thread := range threads {
				if call, _ := os.ReadFile(thread); strings.HasPrefix(string(call), fmt.Sprint(unix.SYS_READ, " 0x0 ")) {
					t.Fatalf("%s: %s", thread, call)
				}
			}
		}
	}
	input.Close()
	job.Wait().Succeeded(t)
}
