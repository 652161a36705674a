package engine

import (
	"context"
	"fmt"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A member whose buffer came from Alloc need not copy it to its stage: it lends
// it, by posting its address. Readers cannot tell the difference. A collective
// in which any member may lend ends with Settle on all of them.

// CanLend reports whether peers can read data where it lies.
func (b *Board) CanLend(data []byte) bool {
	return len(data) > inlineSize && b.group.engine.self.block.extents.Holds(sys.Address(data), len(data))
}

// Lend posts data without copying it, if CanLend, and is Share otherwise. The
// caller must not change what others have yet to read.
func (b *Board) Lend(ctx context.Context, data []byte) (uint64, error) {
	if !b.CanLend(data) {
		return b.Share(ctx, data)
	}
	room, err := b.Prepare(ctx, inlineSize)
	if err != nil {
		return 0, err
	}
	*sys.At[uintptr](room) = sys.Address(data)
	b.size, b.lent = -len(data), true
	return b.Post(), nil
}

func (b *Board) borrow(member int, address uintptr, size int) ([]byte, error) {
	g := b.group
	rank := g.topology.Local[member]
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	view := g.members[rank].window.View(address, size)
	if view == nil {
		return nil, fmt.Errorf("cannot map the buffer that %s got from Alloc", g.nameOf(rank))
	}
	b.borrowed = true
	return view, nil
}

// Settle is one more step, which a member posts when it has finished reading.
// A lender waits for all those posts, and so gets its buffer back.
func (b *Board) Settle(ctx context.Context) error {
	// The swap keeps the reads of the loan from passing it, as a load would not on arm64.
	if b.borrowed && !b.header.recalled.CompareAndSwap(false, false) {
		return faultf(ErrAborted, "a rank of %s gave up the collective while this one was reading its buffer", b.group.name)
	}
	step, err := b.Share(ctx, nil)
	for member := 0; b.lent && err == nil && member < b.Size; member++ {
		_, err = b.Read(ctx, member, step)
	}
	if err == nil {
		b.lent, b.borrowed = false, false
	}
	return err
}

// recallLoans is for a member that returns without settling. Its program may
// now change a buffer that others are reading, so they must not succeed.
func (b *Board) recallLoans() {
	if b.lent {
		b.header.recalled.Store(true)
	}
}
