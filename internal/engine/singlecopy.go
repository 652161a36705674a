package engine

import (
	"slices"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/hostmem/annex"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// An offer to a rank on the same host carries the address of its buffer and
// one of the sender's slots, whose state settles every race between them:
//
//	offered --receiver--> claimed --receiver, after its last read--> copied
//	   |                     |
//	 sender                sender: the buffer may change from now on,
//	   v                     v     so what was read does not count
//	withdrawn             abandoned
//
// The receiver copies pieces from the front. Asked to help, the sender copies
// pieces from the back, so each tends to keep the same half in its cache. The
// sender reuses the slot once the offer is withdrawn or answered.
type transferSlot struct {
	state atomic.Uint64 // the transfer's id times slotStates, plus its state
	// Either side adds one to taken before it copies a piece. The sender adds
	// one to pushed after, so the receiver knows when no write is in flight.
	taken, pushed atomic.Int64
	pushFailed    atomic.Bool
	_             [lineSize - 28]byte
}

const transferSlots = 256

const (
	slotOffered = iota
	slotClaimed
	slotCopied
	slotWithdrawn
	slotAbandoned
	slotStates
)

// move changes the state of the offer's slot if it is from.
func (b *rankBlock) move(offer *head, from, to uint64) bool {
	base := offer.transfer * slotStates
	return b.slots[offer.slot-1].state.CompareAndSwap(base+from, base+to)
}

// slotTable tracks which of this rank's slots are in use, and by what.
type slotTable struct {
	free  []int64
	users [transferSlots]slotUser
}

type slotUser struct {
	peer     *peer
	transfer uint64
}

func (t *slotTable) init() {
	for slot := range int64(transferSlots) {
		t.free = append(t.free, transferSlots-slot)
	}
}

func (t *slotTable) release(p *peer, h *head) {
	if h.slot != 0 && t.users[h.slot-1] == (slotUser{p, h.transfer}) {
		t.users[h.slot-1] = slotUser{}
		t.free = append(t.free, h.slot)
	}
}

func (t *slotTable) releaseAll(p *peer) {
	for i, user := range t.users {
		t.release(p, &head{slot: int64(i + 1), transfer: user.transfer})
	}
}

// openSlot gives an offer a slot. With none free, it will go in chunks.
func (e *Engine) openSlot(r *request) {
	last := len(e.slots.free) - 1
	if last < 0 {
		return
	}
	h := &r.head
	h.slot, h.address = e.slots.free[last], sys.Address(r.buf)
	e.slots.free = e.slots.free[:last]
	e.slots.users[h.slot-1] = slotUser{r.peer, h.transfer}
	slot := &e.self.block.slots[h.slot-1]
	slot.taken.Store(0)
	slot.pushed.Store(0)
	slot.pushFailed.Store(false)
	slot.state.Store(h.transfer*slotStates + slotOffered)
}

// claim reports whether a message still stands, and keeps it from being withdrawn.
func (e *Engine) claim(p *peer, h *head) bool {
	return h.kind == frameEager || h.slot == 0 || p.link != nil || p.block.move(h, slotOffered, slotClaimed)
}

// withdraw takes back an offer, if none of its data can have been delivered.
func (e *Engine) withdraw(r *request) bool {
	h := &r.head
	if r.state != offered || h.slot != 0 && !e.self.block.move(h, slotOffered, slotWithdrawn) {
		return false
	}
	e.slots.release(r.peer, h)
	h.slot = 0
	return true
}

// abandon stops the receiver from trusting r's buffer. It reports false if the
// receiver has already copied it all.
func (e *Engine) abandon(r *request) bool {
	h := &r.head
	return h.slot == 0 || e.self.block.move(h, slotClaimed, slotAbandoned) || e.self.block.move(h, slotAbandoned, slotAbandoned)
}

// reach says whether this rank may copy to and from a neighbor's process.
type reach uint8

const (
	unprobed reach = iota
	reachable
	unreachable
)

// canReach probes once. The token proves more than permission: in another pid
// namespace the number may name a stranger.
func (e *Engine) canReach(p *peer) bool {
	if p.reach == unprobed {
		p.reach = unreachable
		id := p.block.identity
		var token uint64
		if e.config.SingleCopy && sys.ReadProcess(int(id.pid), sys.BytesOf(&token), id.address) == nil && token == id.token {
			p.reach = reachable
		}
	}
	return p.reach == reachable
}

// copyState is one side's part in a single copy.
type copyState struct {
	slot    *transferSlot
	address uintptr // of the other side's buffer
	view    []byte  // that buffer, if it is mapped here

	piece        int
	pieces, mine int64
	// theirs is how many pieces the sender took, once no more can be; -1 before.
	theirs            int64
	failed, withdrawn bool
}

// beginCopy prepares r to copy to or from address, if there is a way.
func (e *Engine) beginCopy(r *request, slot *transferSlot, address uintptr) bool {
	p, size := r.peer, int(r.head.size)
	view := p.window.View(address, size)
	if own := p.sends[r.head.transfer]; p == e.self && own != nil {
		view = own.buf
	}
	if view == nil && !e.canReach(p) {
		return false
	}
	piece := size
	if size >= e.config.Sizes.Help {
		pairs := (size-1)/(2*e.config.Sizes.Piece) + 1
		piece = annex.RoundUp((size-1)/(2*pairs)+1, lineSize)
	}
	r.copy = copyState{slot: slot, address: address, view: view, piece: piece, pieces: int64((size-1)/piece + 1), theirs: -1}
	e.copies = append(e.copies, r)
	e.bulk++
	return true
}

func (e *Engine) startPull(r *request) bool {
	p, h := r.peer, &r.head
	if p.link != nil || h.slot == 0 || !e.beginCopy(r, &p.block.slots[h.slot-1], h.address) {
		return false
	}
	r.state, r.touched = pulling, true
	if r.copy.pieces > 1 && p != e.self {
		e.notify(p, &head{envelope: envelope{kind: frameHelp}, transfer: h.transfer, address: sys.Address(r.buf)}, nil)
	}
	return true
}

func (e *Engine) onHelp(p *peer, h *head) {
	r := p.sends[h.transfer]
	if r != nil && r.state == offered && r.head.slot != 0 && !r.orphan && len(r.buf) > 0 &&
		e.beginCopy(r, &e.self.block.slots[r.head.slot-1], h.address) {
		r.state = helping
	}
}

// stopCopying takes r out of Engine.copies, if it is there.
func (e *Engine) stopCopying(r *request) {
	if r.state == helping || r.state == pulling {
		i := slices.Index(e.copies, r)
		e.copies = slices.Delete(e.copies, i, i+1)
		r.state, r.copy.view = offered, nil
	}
}

// advanceCopies copies at most one piece, so that the lock is soon free again.
// Receives come first: helping only pays while this rank has nothing else to do.
func (e *Engine) advanceCopies() {
	for _, r := range e.copies {
		if r.receive && e.pull(r) {
			e.bulk++
			return
		}
	}
	for _, r := range e.copies {
		if !r.receive {
			e.push(r)
			e.bulk++
			return
		}
	}
}

// pull reports false if all that is left is to wait for the sender's write.
func (e *Engine) pull(r *request) bool {
	c, p := &r.copy, r.peer
	copied := false
	if c.theirs < 0 {
		if c.failed || c.withdrawn || r.group.err != nil || p.fate != present {
			c.failed = true
			c.theirs = min(c.slot.taken.Swap(c.pieces), c.pieces) - c.mine
		} else if taken := c.slot.taken.Add(1); taken <= c.pieces {
			c.failed = !c.copyPiece(r, c.mine)
			if copied = true; taken == c.pieces {
				c.theirs = c.pieces - c.mine
			}
		} else {
			c.theirs = c.pieces - c.mine
		}
	}
	if c.theirs < 0 || c.slot.pushed.Load() < c.theirs && p.fate == present {
		return copied
	}

	whole := !c.failed && c.slot.pushed.Load() == c.theirs && !c.slot.pushFailed.Load()
	e.stopCopying(r)
	switch {
	case whole && p.block.move(&r.head, slotClaimed, slotCopied):
		e.reply(p, frameTaken, &r.head)
		e.complete(r, nil)
	case c.withdrawn || r.group.err != nil || p.fate != present:
		if r.group.closed {
			e.reply(p, frameRefused, &r.head)
		} else {
			e.reply(p, frameReady, &r.head) // frees the slot; any chunks are dropped
		}
		e.complete(r, e.cutShort(r))
	default:
		e.askForChunks(r)
	}
	return true
}

func (e *Engine) push(r *request) {
	c := &r.copy
	if c.slot.taken.Add(1) > c.pieces {
		e.stopCopying(r)
		return
	}
	ok := c.copyPiece(r, c.pieces-1-c.mine)
	if !ok {
		c.slot.pushFailed.Store(true)
		e.stopCopying(r)
	}
	c.slot.pushed.Add(1)
	r.peer.block.ring()
}

// copyPiece moves one piece in r's direction. A refusal is remembered.
func (c *copyState) copyPiece(r *request, index int64) bool {
	start := int(index) * c.piece
	part := r.buf[start:min(start+c.piece, int(r.head.size))]
	c.mine++
	r.moved += len(part)

	var err error
	switch pid := int(r.peer.block.identity.pid); {
	case c.view != nil && r.receive:
		copy(part, c.view[start:])
	case c.view != nil:
		copy(c.view[start:], part)
	case r.receive:
		err = sys.ReadProcess(pid, part, c.address+uintptr(start))
	default:
		err = sys.WriteProcess(pid, c.address+uintptr(start), part)
	}
	if err != nil {
		r.peer.reach = unreachable
	}
	return err == nil
}
