package control

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
)

// Profiles are the pprof files that a rank is writing.
type Profiles struct{ cpu, heap *profileFile }

// StartProfiles creates both files now, so that a bad path is an error before
// the work is done. An empty path means no such profile.
func StartProfiles(cpuPath, heapPath string) (*Profiles, error) {
	heap, heapErr := createProfile(heapPath)
	cpu, cpuErr := createProfile(cpuPath)
	err := cmp.Or(heapErr, cpuErr)
	if err == nil && cpu != nil {
		err = pprof.StartCPUProfile(cpu)
	}
	if err != nil {
		_ = errors.Join(heap.close(), cpu.close()) // nothing has been written
		return nil, fmt.Errorf("cannot start a profile: %w", err)
	}
	return &Profiles{cpu: cpu, heap: heap}, nil
}

// Write finishes the profiles; call it at most once. If that fails, it prints the
// cause and tells shmrun through send. It does nothing on nil.
func (p *Profiles) Write(send func(Message) bool) {
	if p == nil {
		return
	}
	if p.cpu != nil {
		pprof.StopCPUProfile()
	}
	if p.heap != nil {
		runtime.GC() // the profile is as of the last collection
		p.heap.keep(pprof.WriteHeapProfile(p.heap))
	}
	for _, f := range []*profileFile{p.cpu, p.heap} {
		if err := f.close(); err != nil {
			fmt.Fprintf(os.Stderr, "shmcomm: cannot write a profile: %v\n", err)
			send(Message{Kind: ProfileLost})
		}
	}
}

// A profileFile keeps its first error, since runtime/pprof drops those of its writes.
type profileFile struct {
	file *os.File
	err  error
}

// createProfile returns nil for an empty path.
func createProfile(path string) (*profileFile, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return &profileFile{file: file}, nil
}

func (f *profileFile) Write(data []byte) (int, error) {
	n, err := f.file.Write(data)
	f.keep(err)
	return n, err
}

func (f *profileFile) keep(err error) { f.err = cmp.Or(f.err, err) }

// close returns the first error that the file has had. It does nothing on nil.
func (f *profileFile) close() error {
	if f == nil {
		return nil
	}
	f.keep(f.file.Close())
	return f.err
}
