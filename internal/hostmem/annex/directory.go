package annex

import (
	"sync/atomic"
)

// maxExtents is ample, since each extent at least doubles a rank's total.
const maxExtents = 32

// A Directory lies in the segment and tells peers where one rank has mapped
// its extents, so that they can turn its addresses into offsets.
type Directory struct {
	count   atomic.Uint32 // extents below it are complete and never change
	extents [maxExtents]Extent
}

// An Extent is a range of the annex that belongs to one rank.
type Extent struct {
	address uintptr // in the owner's process
	offset  int64
	size    int
}

// find returns the index of the extent holding the size bytes at address, or -1.
func (d *Directory) find(address uintptr, size int) int {
	for i := range min(d.count.Load(), maxExtents) {
		e := &d.extents[i]
		if size >= 0 && size <= e.size && address-e.address <= uintptr(e.size-size) {
			return int(i)
		}
	}
	return -1
}

// Holds reports whether the owner's size bytes at address are in the annex.
func (d *Directory) Holds(address uintptr, size int) bool { return d.find(address, size) >= 0 }

// A Window is one rank's view of another's extents, mapped on first use.
type Window struct {
	Store     Store
	Directory *Directory
	mapped    [][]byte
}

// View returns the size bytes that the owner has at address, or nil if they
// are not in the annex or cannot be mapped. It is valid until Close.
func (w *Window) View(address uintptr, size int) []byte {
	i := w.Directory.find(address, size)
	if i < 0 {
		return nil
	}
	if w.mapped == nil {
		w.mapped = make([][]byte, maxExtents)
	}
	e := w.Directory.extents[i]
	if w.mapped[i] == nil {
		mapping, err := w.Store.Map(e.offset, e.size)
		if err != nil {
			return nil
		}
		w.mapped[i] = mapping
	}
	return w.mapped[i][address-e.address:][:size]
}

// Close unmaps what View mapped.
func (w *Window) Close() {
	for i, mapping := range w.mapped {
		if mapping != nil {
			w.Store.Unmap(w.Directory.extents[i].offset, mapping, false)
		}
	}
	w.mapped = nil
}
