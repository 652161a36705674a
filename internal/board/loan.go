package board

import (
	"cmp"
	"context"
	"fmt"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A member whose buffer came from Alloc need not copy it to its stage: it lends
// it, by posting its address. Readers cannot tell the difference. A collective
// in which any member may lend ends with Settle on all of them.

// WorthLending reports whether other members can read data where it lies, and had better.
func (b *Board) WorthLending(data []byte) bool {
	return len(data) > Inline && b.config.Host.Viewable(data) && b.copier.Bypass(len(data))
}

// Lend posts data without copying it. Data must be WorthLending, and the caller
// must not change what others have yet to read.
func (b *Board) Lend(ctx context.Context, data []byte) (uint64, error) {
	room, err := b.Prepare(ctx, Inline)
	if err != nil {
		return 0, err
	}
	*sys.At[uintptr](room) = sys.Address(data)
	b.extent, b.lent = extentOf(len(data), onLoan), true
	return b.Post(), nil
}

// borrow returns a loan where it lies, or a copy if this process cannot map it.
func (b *Board) borrow(member int, address uintptr, size int) ([]byte, error) {
	b.borrowed = true
	lender := b.config.Members[member]
	if view := lender.View(address, size); view != nil {
		return view, nil
	}
	data, err := lender.Fetch(address, size)
	if err != nil {
		return nil, fmt.Errorf("cannot read a buffer that another rank got from Alloc: %w", err)
	}
	return data, nil
}

// errRecalled means that a loan may have changed while this member read it.
var errRecalled error = fault.New(fault.ErrAborted, "another rank gave up the collective while this one was reading its buffer")

// Settle is one more step, which a member posts when it has finished reading.
// A lender waits for all those posts, and so gets its buffer back.
func (b *Board) Settle(ctx context.Context) error {
	// On arm64 the reads of the loan could happen after a plain load, but not after this swap.
	if b.borrowed && !b.header.recalled.CompareAndSwap(0, 0) {
		// The lender is about to say why it failed, and that ends a wait for it.
		lender := int(b.header.recalled.Load()) - 1
		return cmp.Or(b.config.Waiter.Await(ctx, lender, hostmem.Flag{}), errRecalled)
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

// RecallLoans is for a member that returns without settling. Its program may
// now change a buffer that others are reading, so they must not succeed.
func (b *Board) RecallLoans() {
	if b.lent {
		b.header.recalled.Store(int32(b.Rank) + 1)
	}
}
