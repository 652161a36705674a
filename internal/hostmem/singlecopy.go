package hostmem

import (
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// access says whether this rank may copy to and from a neighbor's process.
type access struct{ probed, allowed atomic.Bool }

// canAccess probes once. The token proves more than permission: in another pid
// namespace the number may name a stranger.
func (n *Neighbor) canAccess() bool {
	if n.host.singleCopy && !n.access.probed.Swap(true) {
		id := n.summary.process
		var token uint64
		err := sys.ReadProcess(int(id.pid), sys.BytesOf(&token), id.address)
		n.access.allowed.Store(err == nil && token == id.token)
	}
	return n.access.allowed.Load()
}

// A Copy is one side's part in moving a message straight from the sender's
// buffer to the receiver's. The receiver pulls pieces from the front. If it
// helps, the sender pushes pieces from the back, so each tends to keep the same
// half in its cache. A Copy is for one goroutine at a time.
type Copy struct {
	other   *Neighbor
	slot    Slot
	own     []byte
	address uintptr // of the other side's buffer
	view    []byte  // that buffer, if it is mapped here

	piece        int
	pieces, mine int64
	// theirs is how many pieces the sender took, once no more can be; -1 before.
	theirs int64
	failed bool
}

// Cut says how a Copy is divided. Both sides must use the same.
type Cut struct {
	Help  int // from this size there are pieces for both sides
	Piece int // the most in one piece
}

// Begin prepares to copy between own, which must not be empty, and as many
// bytes that a neighbor has at address. View is those bytes, or nil if the
// caller does not have them. It reports false if there is no way to reach them.
func (c *Copy) Begin(other *Neighbor, slot Slot, own []byte, address uintptr, view []byte, cut Cut) bool {
	size := len(own)
	if view == nil {
		view = other.View(address, size)
	}
	if view == nil && !other.canAccess() {
		return false
	}
	piece := size
	if size >= cut.Help {
		pairs := (size-1)/(2*cut.Piece) + 1
		piece = annex.RoundUp((size-1)/(2*pairs)+1, LineSize)
	}
	*c = Copy{other: other, slot: slot, own: own, address: address, view: view, piece: piece, pieces: int64((size-1)/piece + 1), theirs: -1}
	return true
}

// Divided reports whether there is a piece for the sender to help with.
func (c *Copy) Divided() bool { return c.pieces > 1 }

// Open reports whether there may be a piece left for this side.
func (c *Copy) Open() bool { return c.theirs < 0 }

// Pull copies the receiver's next piece, if one is left. The copy must be open.
func (c *Copy) Pull() {
	taken := c.slot.words.taken.Add(1)
	if taken <= c.pieces && !c.move(c.mine, true) {
		c.Stop()
	} else if taken >= c.pieces {
		c.theirs = c.pieces - c.mine
	}
}

// Stop keeps both sides from taking another piece. It is for the receiver.
func (c *Copy) Stop() {
	if c.Open() {
		c.failed = true
		c.theirs = min(c.slot.words.taken.Swap(c.pieces), c.pieces) - c.mine
	}
}

// Quiet reports whether the sender has finished writing to the receiver's
// buffer. The copy must not be open.
func (c *Copy) Quiet() bool { return c.slot.words.pushed.Load() >= c.theirs }

// Finish reports whether the receiver has the whole message, as the sender
// offered it. If so, the sender can no longer abandon it.
func (c *Copy) Finish() bool {
	words := c.slot.words
	return !c.failed && words.pushed.Load() == c.theirs && !words.pushFailed.Load() && c.slot.change(slotClaimed, slotCopied)
}

// Push copies the sender's next piece, if one is left. The copy must be open.
func (c *Copy) Push() {
	words := c.slot.words
	if words.taken.Add(1) > c.pieces {
		c.theirs = 0
		return
	}
	if !c.move(c.pieces-1-c.mine, false) {
		words.pushFailed.Store(true)
		c.theirs = 0
	}
	words.pushed.Add(1)
	c.other.Ring()
}

// move copies one piece. A refusal is remembered, so that later messages go another way.
func (c *Copy) move(index int64, pull bool) bool {
	start := int(index) * c.piece
	part := c.own[start:min(start+c.piece, len(c.own))]
	c.mine++

	var err error
	switch pid := int(c.other.summary.process.pid); {
	case c.view != nil && pull:
		copy(part, c.view[start:])
	case c.view != nil:
		copy(c.view[start:], part)
	case pull:
		err = sys.ReadProcess(pid, part, c.address+uintptr(start))
	default:
		err = sys.WriteProcess(pid, c.address+uintptr(start), part)
	}
	if err != nil {
		c.other.access.allowed.Store(false)
	}
	return err == nil
}
