package engine

import "github.com/shmcomm/shmcomm/internal/sys"

// exceedsMemory reports whether no allocation of that size can succeed.
func exceedsMemory(size int) bool {
	if size < 1<<30 {
		return false
	}
	total := sys.TotalMemory()
	return total > 0 && int64(size) > total
}

// Alloc returns size zero bytes that the host's ranks can map.
func (g *Group) Alloc(size int) ([]byte, error) {
	e := g.engine
	e.mu.Lock()
	if g.closed {
		e.mu.Unlock()
		return nil, g.err
	}
	e.users++
	e.mu.Unlock()

	var memory []byte
	var err error
	if size > 0 {
		e.allocating.Lock()
		memory, err = e.allocator.TryAlloc(size)
		e.allocating.Unlock()
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.dropUser()
	if err != nil {
		return nil, faultf(ErrInvalid, "cannot get %d bytes: %v", size, err)
	}
	return memory, nil
}

// Free takes back what Alloc returned, even after Close.
func (g *Group) Free(memory []byte) error {
	e := g.engine
	e.allocating.Lock()
	defer e.allocating.Unlock()
	if len(memory) > 0 && !e.allocator.Free(sys.Address(memory)) {
		return faultf(ErrInvalid, "the buffer is not one from this rank's Alloc, or is already free")
	}
	return nil
}
