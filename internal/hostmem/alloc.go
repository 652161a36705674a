package hostmem

import "github.com/shmcomm/shmcomm/internal/sys"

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
