package annex

import (
	"errors"
	"os"

	"github.com/shmcomm/shmcomm/internal/sys"
)

const firstExtent = 4 << 20

// An Allocator hands out whole pages of one rank's extents. It never unmaps
// an extent, so a stale slice cannot fault. It is for one goroutine at a time.
type Allocator struct {
	store     Store
	directory *Directory
	claim     func(size int) int64

	total int       // the size of all extents
	free  freeSpans // every byte is zero
	live  map[uintptr]span
}

// NewAllocator returns an allocator that lists its extents in directory and
// gets their offsets from claim.
func NewAllocator(store Store, directory *Directory, claim func(size int) int64) *Allocator {
	return &Allocator{store: store, directory: directory, claim: claim, free: newFreeSpans(), live: map[uintptr]span{}}
}

// Alloc returns size zero bytes, from the heap if the annex has no room. Size
// must be positive. If memory itself is short it returns a [*sys.MemoryError].
// The heap is under the same limits, and using it would get the process killed.
func (a *Allocator) Alloc(size int) ([]byte, error) {
	if err := sys.CheckMemory(int64(size)); err != nil {
		return nil, err
	}
	memory, err := a.allocShared(size)
	if _, short := errors.AsType[*sys.MemoryError](err); err != nil && !short {
		return a.allocHeap(size), nil
	}
	return memory, err
}

func (a *Allocator) allocHeap(size int) []byte {
	s := span{extent: onHeap, memory: sys.Aligned(size)}
	a.live[s.start()] = s
	return s.memory
}

var errCannotGrow = errors.New("the annex cannot grow")

func (a *Allocator) allocShared(size int) ([]byte, error) {
	rounded := RoundUp(size, os.Getpagesize())
	s, ok := a.free.take(rounded)
	if !ok && a.grow(rounded) {
		s, ok = a.free.take(rounded)
	}
	if !ok {
		return nil, errCannotGrow
	}
	if err := a.store.Reserve(s.offset, rounded); err != nil {
		a.release(s) // part of it may have been reserved
		return nil, err
	}
	a.live[s.start()] = s
	return s.memory[:size:size], nil
}

// grow adds an extent of at least need bytes to the free spans, if it can.
func (a *Allocator) grow(need int) bool {
	index := int(a.directory.count.Load())
	if index == maxExtents {
		return false
	}
	size := RoundUp(max(need, a.total, firstExtent), Granule)
	offset := a.claim(size)
	memory, err := a.store.Map(offset, size)
	if err != nil {
		return false
	}
	a.directory.extents[index] = Extent{sys.Address(memory), offset, size}
	a.directory.count.Add(1)
	a.total += size
	a.free.add(span{index, offset, memory})
	return true
}

// Free takes back the allocation that starts at address, if there is one. It
// uses neither the directory nor the annex's file, so it works after the job.
func (a *Allocator) Free(address uintptr) bool {
	s, ok := a.live[address]
	delete(a.live, address)
	if ok && s.extent != onHeap {
		a.release(s)
	}
	return ok
}

func (a *Allocator) release(s span) {
	if a.store.Discard(s.memory) != nil {
		clear(s.memory)
	}
	a.free.add(s)
}
