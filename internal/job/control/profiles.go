package control

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
)

// Profiles are the pprof files that a rank is writing.
type Profiles struct{ cpu, heap *os.File }

// StartProfiles creates both files now, so that a bad path is an error before
// the work is done. An empty path means no such profile.
func StartProfiles(cpuPath, heapPath string) (*Profiles, error) {
	var p Profiles
	var err error
	if heapPath != "" {
		p.heap, err = os.Create(heapPath)
	}
	if cpuPath != "" && err == nil {
		if p.cpu, err = os.Create(cpuPath); err == nil {
			err = pprof.StartCPUProfile(p.cpu)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start a profile: %w", err)
	}
	return &p, nil
}

// Write finishes the profiles. The job is ending, so an error is only printed.
func (p *Profiles) Write() {
	if p == nil {
		return
	}
	var err error
	if p.cpu != nil {
		pprof.StopCPUProfile()
		err = p.cpu.Close()
	}
	if p.heap != nil {
		runtime.GC() // the profile is as of the last collection
		err = errors.Join(err, pprof.WriteHeapProfile(p.heap), p.heap.Close())
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "shmcomm: cannot write a profile: %v\n", err)
	}
}
