package engine

// users counts what may touch shared memory without holding the lock: waiters,
// the mover, Alloc, each group's collectives, and the engine itself. The memory is released when the
// last is done, so that Close cannot unmap it under a call.
type users struct {
	count   int
	release func() // nil once it has run
}

func (u *users) add() { u.count++ }

func (u *users) done() {
	u.count--
	if u.count == 0 && u.release != nil {
		u.release()
		u.release = nil
	}
}
