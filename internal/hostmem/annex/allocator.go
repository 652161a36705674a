package annex

import (
	"cmp"
	"os"
	"slices"

	"github.com/shmcomm/shmcomm/internal/sys"
)

const firstExtent = 4 << 20

// An Allocator hands out whole pages of one rank's extents. It never unmaps
// an extent, so a stale slice cannot fault. It is for one goroutine at a time.
type Allocator struct {
	store     Store
	directory *Directory
	claim     func(size int) int64

	total int
	free  []span // in order of offset; every byte is zero
	live  map[uintptr]span
}

// A span is part of an extent, or heap memory if extent is negative.
type span struct {
	extent int
	offset int64
	memory []byte // its capacity runs to the end of the extent
}

// NewAllocator returns an allocator that lists its extents in directory and
// gets their offsets from claim.
func NewAllocator(store Store, directory *Directory, claim func(size int) int64) *Allocator {
	return &Allocator{store: store, directory: directory, claim: claim, live: map[uintptr]span{}}
}

// Alloc returns size zero bytes, from the heap if the annex has no room.
func (a *Allocator) Alloc(size int) []byte {
	s, ok := a.take(RoundUp(size, os.Getpagesize()))
	if !ok {
		s = span{extent: -1, memory: sys.Aligned(size)}
	}
	a.live[sys.Address(s.memory)] = s
	return s.memory[:size:size]
}

func (a *Allocator) take(size int) (span, bool) {
	i := slices.IndexFunc(a.free, func(s span) bool { return len(s.memory) >= size })
	if i < 0 {
		if !a.grow(size) {
			return span{}, false
		}
		i = len(a.free) - 1
	}
	s := a.free[i]
	if a.store.Reserve(s.offset, size) != nil {
		a.store.Discard(s.memory[:size])
		return span{}, false
	}
	a.free[i] = span{s.extent, s.offset + int64(size), s.memory[size:]}
	if len(s.memory) == size {
		a.free = slices.Delete(a.free, i, i+1)
	}
	s.memory = s.memory[:size]
	return s, true
}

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
	a.free = append(a.free, span{index, offset, memory})
	return true
}

// Free takes back the allocation that starts at address, if there is one. It
// uses neither the directory nor the annex's file, so it works after the job.
func (a *Allocator) Free(address uintptr) bool {
	s, ok := a.live[address]
	delete(a.live, address)
	if !ok || s.extent < 0 {
		return ok
	}
	a.store.Discard(s.memory)
	i, _ := slices.BinarySearchFunc(a.free, s, func(a, b span) int { return cmp.Compare(a.offset, b.offset) })
	a.free = slices.Insert(a.free, i, s)
	a.mergeWithNext(i)
	a.mergeWithNext(i - 1)
	return true
}

func (a *Allocator) mergeWithNext(i int) {
	if i < 0 || i+1 >= len(a.free) {
		return
	}
	s, next := &a.free[i], a.free[i+1]
	if s.extent == next.extent && s.offset+int64(len(s.memory)) == next.offset {
		s.memory = s.memory[:len(s.memory)+len(next.memory)]
		a.free = slices.Delete(a.free, i+1, i+2)
	}
}
