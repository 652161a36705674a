package annex

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/sys"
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

// Fetch returns a copy of the owner's size bytes at address, without mapping them.
func (d *Directory) Fetch(store Store, address uintptr, size int) ([]byte, error) {
	i := d.find(address, size)
	if i < 0 {
		return nil, errors.New("the address is not in shared memory")
	}
	e, data := d.extents[i], sys.Aligned(size)
	_, err := store.ReadAt(data, e.offset+int64(address-e.address))
	return data, err
}

// A Window is one rank's view of another's extents, mapped on first use. The
// zero value is ready, and any goroutine may use it.
type Window struct {
	mu     sync.Mutex
	mapped map[int64][]byte // by offset
}

// View returns the size bytes that the owner of d has at address, or nil if
// they are not in the annex or cannot be mapped. It is valid until Close.
func (w *Window) View(store Store, d *Directory, address uintptr, size int) []byte {
	i := d.find(address, size)
	if i < 0 {
		return nil
	}
	e := d.extents[i]
	w.mu.Lock()
	defer w.mu.Unlock()
	mapping := w.mapped[e.offset]
	if mapping == nil {
		var err error
		if mapping, err = store.Map(e.offset, e.size); err != nil {
			return nil
		}
		if w.mapped == nil {
			w.mapped = map[int64][]byte{}
		}
		w.mapped[e.offset] = mapping
	}
	return mapping[address-e.address:][:size]
}

// Close unmaps what View mapped.
func (w *Window) Close(store Store) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for offset, mapping := range w.mapped {
		store.Unmap(offset, mapping)
	}
	w.mapped = nil
}
