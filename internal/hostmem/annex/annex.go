// Package annex is the shared memory that a host's ranks take as they need it,
// beside the fixed segment: the boards of derived communicators, the buffers
// from comm.Alloc, shared arrays and windows. It is one sparse space of offsets.
// Only reserved ranges use memory.
package annex

import (
	"io"
	"os"
	"sync"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// Granule divides every offset and size. It is the largest page size in use.
const Granule = 64 << 10

// RoundUp rounds n up to a multiple of unit, a power of two.
func RoundUp(n, unit int) int { return (n + unit - 1) &^ (unit - 1) }

// A Store is one rank's access to the annex.
type Store interface {
	// Map makes a range addressable. Only reserved parts may be touched.
	Map(offset int64, size int) ([]byte, error)
	// Reserve gives a range its memory.
	Reserve(offset int64, size int) error
	// Discard frees the memory of mapped pages, which then read as zeros. It fails,
	// and leaves them alone, on a system that cannot free part of a file.
	Discard(pages []byte) error
	// Unmap undoes Map.
	Unmap(offset int64, mapping []byte)
	// Retire is Unmap for a mapping that the program may still touch, and whose offset
	// is never used again. With last, no other rank has it, and its memory is freed.
	Retire(offset int64, mapping []byte, last bool)
	// ReadAt copies from reserved parts of a range, which need not be mapped here.
	io.ReaderAt
}

// File is the annex of ranks that are processes.
type File struct{ *os.File }

func (f File) Map(offset int64, size int) ([]byte, error) {
	return sys.Map(f.File, offset, size)
}

func (f File) Reserve(offset int64, size int) error { return sys.Reserve(f.File, offset, int64(size)) }

func (File) Discard(pages []byte) error { return sys.Discard(pages) }

func (File) Unmap(_ int64, mapping []byte) { sys.Unmap(mapping) }

func (File) Retire(_ int64, mapping []byte, last bool) {
	if last {
		_ = sys.Discard(mapping) // if the system cannot, a later shortage says so
	}
	_ = sys.Blank(mapping) // if it fails the mapping stays, and is as safe to touch
}

// Heap is the annex of ranks that are goroutines, where the race detector can
// see it. The zero value is ready.
type Heap struct {
	mu     sync.Mutex
	ranges map[int64][]byte
	maps   map[int64]int // a range goes with its last mapping
}

func (h *Heap) Map(offset int64, size int) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ranges == nil {
		h.ranges, h.maps = map[int64][]byte{}, map[int64]int{}
	}
	if h.ranges[offset] == nil {
		h.ranges[offset] = sys.Aligned(size)
	}
	h.maps[offset]++
	return h.ranges[offset], nil
}

func (*Heap) Reserve(int64, int) error { return nil }

func (*Heap) Discard(pages []byte) error {
	clear(pages)
	return nil
}

func (h *Heap) Unmap(offset int64, _ []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.maps[offset]--
	if h.maps[offset] == 0 {
		delete(h.ranges, offset)
		delete(h.maps, offset)
	}
}

// Retire leaves the memory to the collector.
func (h *Heap) Retire(offset int64, mapping []byte, _ bool) { h.Unmap(offset, mapping) }

func (h *Heap) ReadAt(data []byte, offset int64) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for start, memory := range h.ranges {
		if start <= offset && offset-start <= int64(len(memory)-len(data)) {
			return copy(data, memory[offset-start:]), nil
		}
	}
	return 0, io.EOF
}
