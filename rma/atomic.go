package rma

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/sys"
)

type word interface {
	~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64 | ~uintptr | ~float32 | ~float64
}

// Add adds delta to a rank's element at an index, atomically, and returns what that was.
func Add[T word](ctx context.Context, w *Window[T], rank, at int, delta T) (old T, err error) {
	bits, err := (*window)(w).add(ctx, span{rank, at, 1}, sys.Bits(delta))
	return sys.FromBits[T](bits), err
}

func (w *window) add(ctx context.Context, s span, delta uint64) (uint64, error) {
	if p, memory := w.atHand(s); p != nil && w.enter(p) {
		old := w.kind.Add(memory, delta)
		w.leave()
		return old, nil
	}
	return w.access(ctx, "rma.Add", &access{op: opAdd, span: s, operands: [2]uint64{delta}})
}

// CompareAndSwap sets a rank's element at an index to new if it is old, atomically,
// and returns what it was. Floats are compared by their bits: 0 is not −0, and a NaN is itself.
func CompareAndSwap[T word](ctx context.Context, w *Window[T], rank, at int, old, new T) (found T, err error) {
	bits, err := (*window)(w).compareAndSwap(ctx, span{rank, at, 1}, sys.Bits(old), sys.Bits(new))
	return sys.FromBits[T](bits), err
}

func (w *window) compareAndSwap(ctx context.Context, s span, old, new uint64) (uint64, error) {
	if p, memory := w.atHand(s); p != nil && w.enter(p) {
		found := w.kind.CompareAndSwap(memory, old, new)
		w.leave()
		return found, nil
	}
	return w.access(ctx, "rma.CompareAndSwap", &access{op: opCompareAndSwap, span: s, operands: [2]uint64{old, new}})
}

// Accumulate adds src to a rank's elements, from index at on. Each element changes
// atomically, but not all at once. Floats that several ranks add to are rounded in
// the order that they happen to come, so the last bits may differ between runs.
//
// A long one locks the part against the other atomic calls, for microseconds at a time.
// So a rank that is stopped in it, as by a debugger, may hold those up. One that dies does not.
func Accumulate[T word](ctx context.Context, w *Window[T], src []T, rank, at int) error {
	return (*window)(w).accumulate(ctx, sys.Bytes(src), span{rank, at, len(src)})
}

func (w *window) accumulate(ctx context.Context, src []byte, s span) error {
	if p, memory := w.atHand(s); p != nil && len(src) <= blockSize && !sys.Overlap(memory, src) &&
		w.tryAtomic(p, memory, opAccumulate, src, [2]uint64{}).locked == 0 {
		return nil
	}
	_, err := w.access(ctx, "rma.Accumulate", &access{op: opAccumulate, span: s, data: src})
	return err
}
