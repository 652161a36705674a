package hostmem

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
)

// The annex's offsets go to three uses. A rank's allocator takes extents, which
// it keeps and reuses itself. Boards take ranges, which any rank may give back
// and any other claim again. A Region's is never used again.
const (
	// RangeClasses is how many sizes of range there may be.
	RangeClasses = 11
	// sharedSpares is how many free ranges of a class the segment can list.
	sharedSpares = 64
	// warmSpares is how many more it lists that have kept some of their memory.
	warmSpares = 4
	// idleMappings is how many ranges a rank keeps mapped after it has finished with them.
	idleMappings = 8
)

type claims struct {
	allocating sync.Mutex // guards allocator, whose system calls are slow
	allocator  *annex.Allocator

	mu sync.Mutex
	// spare holds the free ranges for which the segment's list had no room.
	spare [RangeClasses][]int64
	idle  []mapping // oldest first
}

type mapping struct {
	offset int64
	memory []byte
}

func (h *Host) claimFresh(size int) int64 { return h.block.annexEnd.Add(int64(size)) - int64(size) }

// ClaimRange returns the offset of a zeroed range that no rank is using, and
// whether it was kept warm. All ranges of a class must have the same size.
func (h *Host) ClaimRange(class, size int) (offset int64, warm bool) {
	if offset, ok := takeRange(h.block.warmRanges[class][:]); ok {
		return offset, true
	}
	if offset, ok := takeRange(h.block.spareRanges[class][:]); ok {
		return offset, false
	}
	return h.claimFresh(size), false
}

// An entry in a list of ranges is one more than an offset, or 0.
func takeRange(list []atomic.Int64) (offset int64, ok bool) {
	for i := range list {
		if list[i].Load() != 0 {
			if offset := list[i].Swap(0) - 1; offset >= 0 {
				return offset, true
			}
		}
	}
	return 0, false
}

func listRange(list []atomic.Int64, offset int64) bool {
	for i := range list {
		if list[i].Load() == 0 && list[i].CompareAndSwap(0, offset+1) {
			return true
		}
	}
	return false
}

// KeepRangeWarm is ReturnRange for a range that still has memory. It does
// nothing, and reports false, if enough such are kept already.
func (h *Host) KeepRangeWarm(class int, offset int64) bool {
	return listRange(h.block.warmRanges[class][:], offset)
}

// ReturnRange gives back a range that is ready for the next board of its class.
func (h *Host) ReturnRange(class int, offset int64) {
	h.claims.mu.Lock()
	h.claims.spare[class] = append(h.claims.spare[class], offset)
	h.claims.mu.Unlock()
	h.ListSpareRanges()
}

// ListSpareRanges lets other ranks claim as many of this one's spare ranges as
// the segment can list.
func (h *Host) ListSpareRanges() {
	h.claims.mu.Lock()
	defer h.claims.mu.Unlock()
	for class, spare := range h.claims.spare {
		for len(spare) > 0 && listRange(h.block.spareRanges[class][:], spare[len(spare)-1]) {
			spare = spare[:len(spare)-1]
		}
		h.claims.spare[class] = spare
	}
}

// MapRange makes a range addressable.
func (h *Host) MapRange(offset int64, size int) ([]byte, error) {
	h.claims.mu.Lock()
	defer h.claims.mu.Unlock()
	i := slices.IndexFunc(h.claims.idle, func(m mapping) bool { return m.offset == offset })
	if i < 0 {
		return h.Annex.Map(offset, size)
	}
	memory := h.claims.idle[i].memory
	h.claims.idle = slices.Delete(h.claims.idle, i, i+1)
	return memory, nil
}

// UnmapRange undoes MapRange, but keeps the last few mappings for use again.
func (h *Host) UnmapRange(offset int64, memory []byte) {
	h.claims.mu.Lock()
	defer h.claims.mu.Unlock()
	h.claims.idle = append(h.claims.idle, mapping{offset, memory})
	h.unmapIdle(idleMappings)
}

// unmapIdle leaves at most the newest keep. Precondition: claims.mu is held.
func (h *Host) unmapIdle(keep int) {
	extra := max(len(h.claims.idle)-keep, 0)
	for _, m := range h.claims.idle[:extra] {
		h.Annex.Unmap(m.offset, m.memory)
	}
	h.claims.idle = slices.Delete(h.claims.idle, 0, extra)
}
