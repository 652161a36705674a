package launch

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/shmcomm/shmcomm/internal/cpus"
	"github.com/shmcomm/shmcomm/internal/kernel"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Info describes this build, and what a job would find on this machine.
func Info(w io.Writer) {
	version := "unknown"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = build.Main.Version
	}
	quota := "no quota"
	if share, limited := cpus.Quota(); limited {
		quota = fmt.Sprintf("a cgroup quota of %.3g", share)
	}
	singleCopy := "works"
	if err := sys.ProbeSingleCopy(); err != nil {
		singleCopy = fmt.Sprintf("off (%v); large messages go through the shared segment", err)
	}
	fmt.Fprintf(w, "version      %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	fmt.Fprintf(w, "CPUs         %d usable (%d allowed, %s)\n", cpus.Usable(), len(cpus.Allowed()), quota)
	fmt.Fprintf(w, "kernels      %s\n", kernel.Name())
	fmt.Fprintf(w, "single copy  %s\n", singleCopy)
}
