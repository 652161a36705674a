package datatype

import (
	"math"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// maxShared is the most bytes that one rank may ask to have in shared memory at once. It is far
// past any machine's memory, and keeps sums over a host's ranks from overflowing.
const maxShared = min(1<<52, math.MaxInt>>1)

// CheckShared says why n elements cannot lie in shared memory, if they cannot.
func CheckShared(info *Info, n int) error {
	switch {
	case !info.Plain:
		return fault.New(fault.ErrInvalid, "%s holds pointers, which the collector cannot follow in shared memory", info.Type)
	case n < 0 || info.Size > 0 && n > maxShared/info.Size:
		return fault.New(fault.ErrInvalid, "cannot allocate %d × %s", n, info.Type)
	}
	return nil
}
