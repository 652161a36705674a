package sys

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"sync"
	"time"
)

// CheckMemory returns a [*MemoryError] if size more bytes would not fit in the
// machine's memory, or within the limit of the process's cgroup or of an ancestor.
// The kernel answers such a request by killing a process, not with an error.
//
// It reserves nothing, so processes that ask at the same moment may all pass.
// [Reserve] therefore asks again as it goes. Small sizes rarely cost a system call.
func CheckMemory(size int64) error { return processMemory.check(size) }

var processMemory = memoryChecker{root: os.DirFS("/")}

// A MemoryError names the limit that a request would pass.
type MemoryError struct {
	limit      memoryLimit
	neverFreed bool // shared memory stays until the job ends
}

func (e *MemoryError) Error() string {
	const mib = 1 << 20
	l := e.limit
	text := fmt.Sprintf("not enough memory: %s is %d MiB, and %d MiB is in use", l.name, l.total/mib, l.used/mib)
	if e.neverFreed {
		text += "; this system lacks MADV_REMOVE, so shared arrays, windows and buffers that were given back keep their memory until the job ends"
	}
	return text
}

const (
	// Reading the limits takes hundreds of microseconds, so each reading also
	// approves the next few requests: a small share of what is left, since other
	// ranks do the same, and only for a moment, since the heap grows unseen.
	creditShare = 128
	maxCredit   = 16 << 20
	creditLife  = 100 * time.Millisecond
	// A share of each limit is kept back for page tables, for other ranks' requests
	// in progress, and for the program to report the error.
	marginShare = 32
	maxMargin   = 128 << 20
)

type memoryChecker struct {
	root fs.FS // the file system's root

	mu     sync.Mutex
	credit int64 // bytes that may pass before the limits are read again
	readAt time.Time
}

func (c *memoryChecker) check(size int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if size <= c.credit && time.Since(c.readAt) < creditLife {
		c.credit -= max(size, 0)
		return nil
	}
	c.credit = 0
	c.readAt = time.Now()
	room := int64(math.MaxInt64)
	var tightest memoryLimit
	for _, l := range memoryLimits(c.root) {
		if l.room() < room {
			room, tightest = l.room(), l
		}
	}
	if size > room {
		return &MemoryError{tightest, cannotDiscard()}
	}
	c.credit = min((room-size)/creditShare, maxCredit)
	return nil
}
