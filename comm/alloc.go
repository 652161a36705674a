package comm

import (
	"math"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Alloc returns n zero elements that the ranks on this host can read and write
// where they lie. Large messages, broadcasts and reductions on such a buffer
// need no system call, and are staged only between ranks so far apart that it
// is quicker. T must be pointer-free.
//
// No other rank is involved, and ranks may mix both kinds of buffer in one
// call. The buffer takes whole pages, and comes from the heap if shared memory
// has no room. Past the memory of the machine or its container, the error names
// the limit. It is valid until [Free], even after Close.
func Alloc[T any](c *Comm, n int) ([]T, error) {
	info := datatype.Of[T]()
	var memory []byte
	var err error
	switch {
	case c == nil:
		err = fault.ErrNilComm
	case !info.Plain:
		err = fault.New(ErrInvalid, "%s holds pointers, which the collector cannot follow in shared memory", info.Type)
	case n < 0 || n > math.MaxInt/max(info.Size, 1):
		err = fault.New(ErrInvalid, "cannot allocate %d × %s", n, info.Type)
	default:
		memory, err = c.group().Alloc(n * info.Size)
	}
	if err != nil {
		return nil, c.wrap("Alloc", NoRank, err)
	}
	if len(memory) == 0 {
		return make([]T, n), nil
	}
	return sys.Slice[T](memory), nil
}

// Free gives back a buffer from [Alloc], on any of this rank's communicators.
// No call or request may still be using it. Anything else is [ErrInvalid].
func Free[T any](c *Comm, buf []T) error {
	if c == nil {
		return c.wrap("Free", NoRank, fault.ErrNilComm)
	}
	return c.wrap("Free", NoRank, c.group().Free(sys.Bytes(buf[:cap(buf)])))
}
