package link

import "sync"

// Streams borrow their buffers, so that the memory for large frames grows with
// the links that are busy and not with those that exist. Each pool holds one
// size, so steady traffic allocates nothing.
var bufferPools [32]sync.Pool

// bufferSize is a power of two and a little more, since a body of such a size
// comes with a head.
func bufferSize(pool int) int { return readAhead<<pool + readAhead }

func poolFor(size int) (pool int) {
	for bufferSize(pool) < size {
		pool++
	}
	return pool
}

// A buffer is borrowed memory. The zero value holds none.
type buffer struct {
	bytes []byte
	loan  *[]byte // the same slice, in the form that a pool takes without allocating
}

// borrow returns a buffer of at least size bytes, which are not zeroed.
func borrow(size int) buffer {
	pool := poolFor(size)
	loan, ok := bufferPools[pool].Get().(*[]byte)
	if !ok {
		loan = new(make([]byte, bufferSize(pool)))
	}
	return buffer{*loan, loan}
}

// giveBack empties b. Precondition: no slice of it is still in use.
func (b *buffer) giveBack() {
	if b.loan != nil {
		bufferPools[poolFor(len(b.bytes))].Put(b.loan)
	}
	*b = buffer{}
}
