package promises

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/rma"
	"github.com/shmcomm/shmcomm/shm"
)

func mappingCount() int { return bytes.Count(must(os.ReadFile("/proc/self/maps")), []byte("\n")) }

// memfdBytes is the memory that all of this process's memory files hold.
func memfdBytes() (total int) {
	for _, path := range must(filepath.Glob("/proc/self/fd/*")) {
		if target, _ := os.Readlink(path); strings.Contains(target, "memfd:") {
			total += int(must(os.Stat(path)).Sys().(*syscall.Stat_t).Blocks) * 512
		}
	}
	return total
}

// cycleRegions opens and closes a shared array and a window, and returns their slices.
func (r *rank) cycleRegions(size int) [2][]byte {
	s, w := must(hierarchy.Share[byte](r.ctx, r.world, size, nil)), must(rma.New[byte](r.ctx, r.world, size/2))
	kept := [2][]byte{s.Data, w.Local()}
	ok(errors.Join(s.Close(), w.Close(r.ctx)))
	r.barrier()
	return kept
}

func TestClosedRegionsCostNothing(t *testing.T) {
	const rounds, size = 100, 2 * mib
	for name, ulimit := range map[string]string{"plain": "", "file-size-limit": "-f 1000000"} {
		t.Run(name, func(t *testing.T) {
			processes{layout: "AA", ulimit: ulimit}.run(t, func(r *rank) {
				first := r.cycleRegions(size)
				data, tables, shared, mappings := statusBytes("VmData"), statusBytes("VmPTE"), memfdBytes(), mappingCount()
				for range rounds {
					for _, stale := range r.cycleRegions(size) {
						stale[0]++
						stale[len(stale)-1]++
					}
				}
				first[0][0]++
				data, tables, shared, mappings = statusBytes("VmData")-data, statusBytes("VmPTE")-tables, memfdBytes()-shared, mappingCount()-mappings
				// ulimit -d bounds VmData. The runtime's own threads and heap add to each figure.
				check(data < rounds*size || jobtest.Race, "private memory has grown by %d bytes", data)
				check(tables < rounds*os.Getpagesize() || jobtest.Race, "page tables have grown by %d bytes", tables)
				check(shared < rounds*os.Getpagesize(), "shared memory has grown by %d bytes", shared)
				check(mappings < rounds/2, "there are %d more mappings", mappings)
			})
		})
	}
}

// useMappings adds n mappings to the process, and returns a function that removes them.
func useMappings(n int) func() {
	page := os.Getpagesize()
	memory := must(unix.Mmap(-1, 0, n*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS))
	for i := 1; i < n; i += 2 {
		ok(unix.Mprotect(memory[i*page:][:page], unix.PROT_READ))
	}
	return func() { ok(unix.Munmap(memory)) }
}

func TestSharedMemoryLeavesMappingsForTheRuntime(t *testing.T) {
	text, _ := os.ReadFile("/proc/sys/vm/max_map_count")
	most, err := strconv.Atoi(string(bytes.TrimSpace(text)))
	if err != nil || most > jobtest.Rounds(1<<16, 1<<20) {
		t.Skipf("vm.max_map_count is %q", text)
	}
	processes{layout: "AA"}.run(t, func(r *rank) {
		release := func() {}
		if r.id == 1 {
			release = useMappings(most * 13 / 16)
		}
		var err error
		for err == nil {
			_, err = hierarchy.Share[byte](r.ctx, r.world, 1, nil)
		}
		fails(err, comm.ErrInvalid, "rank 1", "vm.max_map_count")
		_, err = rma.New[byte](r.ctx, r.world, 1)
		fails(err, comm.ErrInvalid, "rank 1", "vm.max_map_count")
		if r.id == 1 {
			_, err = shm.Create(1)
			fails(err, syscall.ENOMEM, "vm.max_map_count")
		}
		ok(comm.Free(r.world, must(comm.Alloc[byte](r.world, mib))))
		check(mappingCount() <= most*7/8+100, "%d mappings of %d are in use", mappingCount(), most)
		runtime.KeepAlive(make([]byte, 128*mib))
		release()
		r.cycleRegions(mib)
	})
}

func TestLockedMemoryIsFreedToo(t *testing.T) {
	const size = mib
	var limit unix.Rlimit
	ok(unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit))
	if limit.Cur < 8*size {
		t.Skip("needs a higher ulimit -l")
	}
	processes{layout: "AA"}.run(t, func(r *rank) {
		freed := func(what string, free func() error) {
			r.barrier()
			before := memfdBytes()
			r.barrier()
			ok(free())
			r.barrier()
			check(before-memfdBytes() >= size, "%s gave back %d bytes", what, before-memfdBytes())
			r.barrier()
		}
		buf := must(comm.Alloc[byte](r.world, size))
		ok(unix.Mlock(buf))
		freed("Free", func() error { return comm.Free(r.world, buf) })

		s := must(hierarchy.Share[byte](r.ctx, r.world, size, nil))
		kept := s.Data
		ok(unix.Mlock(kept))
		if mayLockAll() {
			ok(unix.Mlockall(unix.MCL_FUTURE))
			defer unix.Munlockall()
		}
		freed("Close", s.Close)
		check(!isResident(kept[size/2:]), "the pages that replace the array have memory")
	})
}

// mayLockAll reports whether ulimit -l would leave the runtime room to grow after mlockall.
func mayLockAll() bool {
	probe, err := unix.Mmap(-1, 0, 1024*mib, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_LOCKED)
	return err == nil && unix.Munmap(probe) == nil
}
