package child

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/internal/sys"
)

func endWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
}

// confineThread keeps the calling thread to the CPUs until it calls release.
func confineThread(cpus []int) (release func() error, err error) {
	before, wanted := unix.NewCPUSet(sys.MaxCPUs), unix.NewCPUSet(sys.MaxCPUs)
	if err := unix.SchedGetaffinityDynamic(0, before); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	for _, cpu := range cpus {
		wanted.Set(cpu)
	}
	apply := func(set unix.CPUSetDynamic) error {
		return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinityDynamic(0, set))
	}
	return func() error { return apply(before) }, apply(wanted)
}
