package hostmem

import (
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// access says whether this rank may copy from a neighbor's process.
type access struct{ probed, allowed atomic.Bool }

// CanRead probes once. The token proves more than permission: in another pid
// namespace the number may name a stranger.
func (n *Neighbor) CanRead() bool {
	if n.host.singleCopy && !n.access.probed.Swap(true) {
		id := n.summary.process
		var token uint64
		err := sys.ReadProcess(int(id.pid), sys.BytesOf(&token), id.address)
		n.access.allowed.Store(err == nil && token == id.token)
	}
	return n.access.allowed.Load()
}

// Read copies from the neighbor's process, and reports whether it could. After a failure CanRead is false.
func (n *Neighbor) Read(dst []byte, address uintptr) bool {
	err := sys.ReadProcess(int(n.summary.process.pid), dst, address)
	if err != nil {
		n.access.allowed.Store(false)
	}
	return err == nil
}
