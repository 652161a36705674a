package collective

import "github.com/shmcomm/shmcomm/internal/fault"

// Alloc returns size zero bytes that the host's ranks can map.
func (g *Group) Alloc(size int) ([]byte, error) {
	e := g.engine
	e.Lock()
	defer e.Unlock()
	if g.Closed.Load() {
		return nil, g.Err
	}
	if size == 0 {
		return nil, nil
	}
	e.RetainLocked()
	defer e.ReleaseLocked()
	e.Unlock()
	defer e.Lock()
	memory, err := e.Host.Alloc(size)
	if err != nil {
		return nil, fault.New(fault.ErrInvalid, "cannot get %d bytes: %v", size, err)
	}
	return memory, nil
}

// Free takes back what Alloc returned, even after Close.
func (g *Group) Free(memory []byte) error {
	if len(memory) > 0 && !g.engine.Host.Free(memory) {
		return fault.New(fault.ErrInvalid, "the buffer is not one from this rank's Alloc, or is already free")
	}
	return nil
}
