package hostmem

import (
	"sync"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// The annex's offsets go to two uses. A rank's allocator takes extents, which
// it keeps and reuses itself. Boards take ranges, which any rank may give back
// and any other claim again.
const (
	// RangeClasses is how many sizes of range there may be.
	RangeClasses = 11
	// sharedSpares is how many free ranges of a class the segment can list.
	sharedSpares = 64
)

type claims struct {
	allocating sync.Mutex // guards allocator, whose system calls are slow
	allocator  *annex.Allocator

	mu sync.Mutex
	// spare holds the free ranges for which the segment's list had no room.
	spare [RangeClasses][]int64
}

func (h *Host) claimFresh(size int) int64 { return h.block.annexEnd.Add(int64(size)) - int64(size) }

// ClaimRange returns the offset of a zeroed range that no rank is using. All
// ranges of a class must have the same size.
func (h *Host) ClaimRange(class, size int) int64 {
	for i := range h.block.spareRanges[class] {
		if entry := &h.block.spareRanges[class][i]; entry.Load() != 0 {
			if offset := entry.Swap(0) - 1; offset >= 0 {
				return offset
			}
		}
	}
	return h.claimFresh(size)
}

// ReturnRange gives back a range that is all zeros again.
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
		for i := 0; i < sharedSpares && len(spare) > 0; i++ {
			last := len(spare) - 1
			if h.block.spareRanges[class][i].CompareAndSwap(0, spare[last]+1) {
				spare = spare[:last]
			}
		}
		h.claims.spare[class] = spare
	}
}

// Alloc returns size zero bytes that neighbors can view, or else heap memory.
func (h *Host) Alloc(size int) ([]byte, error) {
	h.claims.allocating.Lock()
	defer h.claims.allocating.Unlock()
	return h.claims.allocator.Alloc(size)
}

// Free takes back memory, and reports whether it was from Alloc. It works even
// after the segment is unmapped.
func (h *Host) Free(memory []byte) bool {
	h.claims.allocating.Lock()
	defer h.claims.allocating.Unlock()
	return h.claims.allocator.Free(sys.Address(memory))
}

// Viewable reports whether data lies in memory that Alloc took from the annex.
func (h *Host) Viewable(data []byte) bool {
	return h.Self.block.extents.Holds(sys.Address(data), len(data))
}

// View returns the size bytes that the neighbor has at address, or nil if they
// are not in the annex or cannot be mapped. It is valid until Detach.
func (n *Neighbor) View(address uintptr, size int) []byte {
	return n.window.View(n.host.Annex, &n.block.extents, address, size)
}

// Fetch returns a copy of what View could not map.
func (n *Neighbor) Fetch(address uintptr, size int) ([]byte, error) {
	return n.block.extents.Fetch(n.host.Annex, address, size)
}
