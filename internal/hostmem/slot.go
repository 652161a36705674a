package hostmem

import (
	"math/bits"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// Slots is how many a rank has.
const Slots = 256

// An offer, which is an RTS to a neighbor, takes one of the sender's slots if
// any is free. Its state settles every race between the two ranks:
//
//	offered --receiver--> claimed --receiver, after its last read--> copied
//	   |    \                |
//	 sender  sender,       sender: the buffer may change from now on,
//	   v     closing         v     so what was read does not count
//	withdrawn   `-------> abandoned
//
// The sender reuses the slot once the offer is withdrawn or answered.
type slotWords struct {
	state atomic.Uint64 // the transfer's id times slotStates, plus its state
	// attended is a hint that the sender has begun to wait, and so would send chunks at once.
	attended atomic.Bool
	_        [LineSize - 12]byte
}

const (
	slotOffered = iota
	slotClaimed
	slotCopied
	slotWithdrawn
	slotAbandoned
	slotStates
)

// A Slot is a slot as used by one transfer. Once the slot has been opened for
// another, no change of state through this one succeeds.
type Slot struct {
	words *slotWords
	base  uint64
}

// Slot returns the neighbor's slot of that number, from 1 to Slots.
func (n *Neighbor) Slot(number int, transfer uint64) Slot {
	return Slot{&n.block.slots[number-1], transfer * slotStates}
}

func (s Slot) change(from, to uint64) bool {
	return s.words.state.CompareAndSwap(s.base+from, s.base+to)
}

// Claim is the receiver's decision that the offer has matched. It reports false
// if the offer was withdrawn first.
func (s Slot) Claim() bool { return s.change(slotOffered, slotClaimed) || s.Abandoned() }

// Finish is for a receiver that has read all of the sender's buffer. It reports whether what it read counts.
func (s Slot) Finish() bool { return s.change(slotClaimed, slotCopied) }

// Abandoned reports whether the sender's buffer is out of bounds.
func (s Slot) Abandoned() bool { return s.words.state.Load() == s.base+slotAbandoned }

// Attended is the sender's hint.
func (s Slot) Attended() bool { return s.words.attended.Load() }

// Withdraw takes the offer back, unless the receiver has claimed it.
func (s Slot) Withdraw() bool { return s.change(slotOffered, slotWithdrawn) }

// Abandon stops the receiver from trusting the sender's buffer, but not from matching
// the offer. It reports false if the receiver has already copied it all.
func (s Slot) Abandon() bool {
	return s.change(slotOffered, slotAbandoned) || s.change(slotClaimed, slotAbandoned) || s.Abandoned()
}

// A SlotTable tracks which of a rank's own slots are in use, and by what. The
// zero value has all of them free. It is for one goroutine at a time.
type SlotTable struct {
	// Unattended says whether Attend has anything to do.
	Unattended bool

	opened int   // numbers above it have never been used
	free   []int // of those up to it
	users  [Slots]slotUser
	// unattended has a bit for each slot that was opened so since the last Attend.
	unattended [Slots / 64]uint64
}

type slotUser struct {
	to       *Neighbor
	transfer uint64
}

// Open gives a transfer a slot, and returns its number; 0 if none is free.
func (t *SlotTable) Open(to *Neighbor, transfer uint64, attended bool) int {
	var number int
	switch last := len(t.free) - 1; {
	case last >= 0:
		number, t.free = t.free[last], t.free[:last]
	case t.opened < Slots:
		t.opened++
		number = t.opened
	default:
		return 0
	}
	t.users[number-1] = slotUser{to, transfer}
	s := to.host.Self.Slot(number, transfer)
	if s.words.attended.Load() != attended {
		s.words.attended.Store(attended)
	}
	if !attended {
		t.Unattended = true
		t.unattended[(number-1)/64] |= 1 << ((number - 1) % 64)
	}
	s.words.state.Store(s.base + slotOffered)
	return number
}

// Attend is for a rank that begins to wait.
func (t *SlotTable) Attend(h *Host) {
	t.Unattended = false
	for i, word := range t.unattended {
		for ; word != 0; word &= word - 1 {
			h.Self.block.slots[i*64+bits.TrailingZeros64(word)].attended.Store(true)
		}
		t.unattended[i] = 0
	}
}

// Release frees a slot if that transfer still has it. Number may be 0.
func (t *SlotTable) Release(to *Neighbor, number int, transfer uint64) {
	if uint(number-1) < Slots && to != nil && t.users[number-1] == (slotUser{to, transfer}) {
		t.users[number-1] = slotUser{}
		t.free = append(t.free, number)
		sys.Own(&sys.BytesOf(&to.host.Self.block.slots[number-1].state)[0]) // it is the next to be opened
	}
}

// ReleaseAll frees the slots of every transfer to a neighbor that has gone.
func (t *SlotTable) ReleaseAll(to *Neighbor) {
	for i, user := range t.users[:t.opened] {
		t.Release(to, i+1, user.transfer)
	}
}
