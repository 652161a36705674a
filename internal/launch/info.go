package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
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
	w.WriteString(describeDomains(os.DirFS("/"), sys.AllowedCPUs()))
	fmt.Fprintf(w, "kernels      %s\n", kernel.Name())
	fmt.Fprintf(w, "single copy  %s\n", singleCopy)
	return w.String()
}

// describeDomains shows the CPUs as -bind-to divides them. root is the file system's root.
func describeDomains(root fs.FS, cpus []int) string {
	line := func(name string, d sys.Domain) string {
		var lists []string
		for _, group := range d.Group(root, cpus) {
			lists = append(lists, "["+cpuList(group)+"]")
		}
		return fmt.Sprintf("%-12s %d: %s\n", name, len(lists), strings.Join(lists, " "))
	}
	return fmt.Sprintf("cores        %d\n", len(sys.Core.Group(root, cpus))) +
		line("L3 caches", sys.L3) + line("NUMA nodes", sys.NUMA) + line("sockets", sys.Socket)
}

// cpuList writes rising numbers as taskset takes them: "0-3,8".
func cpuList(cpus []int) string {
	var runs []string
	for len(cpus) > 0 {
		n := 1
		for n < len(cpus) && cpus[n] == cpus[0]+n {
			n++
		}
		run := strconv.Itoa(cpus[0])
		if n > 1 {
			run += "-" + strconv.Itoa(cpus[n-1])
		}
		runs, cpus = append(runs, run), cpus[n:]
	}
	return strings.Join(runs, ",")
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
