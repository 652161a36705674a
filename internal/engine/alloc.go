package engine

import (
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/sys"
)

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
	defer e.mu.Unlock()
	if g.closed.Load() {
		return nil, g.err
	}
	if size == 0 {
		return nil, nil
	}
	e.users.add()
	defer e.users.done()
	e.mu.Unlock()
	defer e.mu.Lock()
	memory, err := e.host.Alloc(size)
	if err != nil {
		return nil, fault.New(fault.ErrInvalid, "cannot get %d bytes: %v", size, err)
	}
	return memory, nil
}

// Free takes back what Alloc returned, even after Close.
func (g *Group) Free(memory []byte) error {
	if len(memory) > 0 && !g.engine.host.Free(memory) {
		return fault.New(fault.ErrInvalid, "the buffer is not one from this rank's Alloc, or is already free")
	}
	return nil
}
