package launch

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Info describes this build, and what a job would find on this machine.
func Info() string {
	version := "unknown"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version
	}
	quota := "no quota"
	if share, limited := sys.CPUQuota(); limited {
		quota = fmt.Sprintf("a cgroup quota of %.3g", share)
	}
	singleCopy := "works"
	if err := probeSingleCopy(); err != nil {
		singleCopy = fmt.Sprintf("off (%v); large messages go through the shared segment", err)
	}
	w := new(strings.Builder)
	fmt.Fprintf(w, "version      %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	fmt.Fprintf(w, "CPUs         %d usable (%d allowed, %s)\n", sys.UsableCPUs(), len(sys.AllowedCPUs()), quota)
	fmt.Fprintf(w, "kernels      %s\n", kernel.Name())
	fmt.Fprintf(w, "single copy  %s\n", singleCopy)
	return w.String()
}

// probeSingleCopy says why ranks would not copy straight between their processes, or returns nil.
func probeSingleCopy() error {
	allowed, err := job.SingleCopyAllowed()
	if err != nil {
		return err
	}
	if !allowed {
		return errors.New(job.EnvSingleCopy + " is off")
	}
	return sys.ProbeSingleCopy()
}
