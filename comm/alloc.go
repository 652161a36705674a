package comm

import (
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Alloc returns a buffer of n zero elements, for this rank alone, whose messages move
// faster on a host. Neighbors read its large messages in place, with no system call,
// and so do large broadcasts and reductions between near cores. T must be
// pointer-free. For one array that a host's ranks have in common, see hierarchy.Share.
//
// No other rank is involved, and ranks may mix both kinds of buffer in one
// call. The buffer takes whole pages, and comes from the heap if shared memory
// has no room. Past the memory of the machine or its container, the error names
// the limit. It is valid until [Free], even after Close.
func Alloc[T any](c *Comm, n int) ([]T, error) {
	info := datatype.Of[T]()
	var memory []byte
	err := datatype.CheckShared(info, n)
	if c == nil {
		err = fault.ErrNilComm
	} else if err == nil {
		memory, err = c.group().Alloc(n * info.Size)
	}
	if err != nil {
		return nil, c.wrap("Alloc", NoRank, err)
	}
	return sys.Elements[T](memory, n), nil
}

// Free gives back a buffer from [Alloc], on any of this rank's communicators.
// No call or request may still be using it. Anything else is [ErrInvalid].
func Free[T any](c *Comm, buf []T) error {
	if c == nil {
		return c.wrap("Free", NoRank, fault.ErrNilComm)
	}
	return c.wrap("Free", NoRank, c.group().Free(sys.Bytes(buf[:cap(buf)])))
}
