// Package sys holds the system calls, the instructions and the casts that the
// library needs. Off Linux, what has no equivalent returns ErrUnsupported.
package sys

import (
	"errors"
	"fmt"
)

// ErrUnsupported is the answer to anything that needs Linux.
var ErrUnsupported = fmt.Errorf("sharing memory between processes needs Linux: %w", errors.ErrUnsupported)

// ErrLocked means that another holds a lock.
var ErrLocked = errors.New("the lock is held")
