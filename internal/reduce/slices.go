package reduce

import (
	"slices"
	"sync"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A SliceFunc is an operator that sets dst[i] = a[i] op b[i], where dst may be a or b.
type SliceFunc[T any] func(dst, a, b []T)

// Combine is for values that are not plain, which come one at a time.
func (f SliceFunc[T]) Combine(a, b T) T {
	operands := []T{a, b}
	f(operands[:1:1], operands[:1:1], operands[1:])
	return operands[0]
}

type sliceLoop[T any] struct{}

func (sliceLoop[T]) apply(combiner any, dst, a, b []byte) {
	if out := sys.Slice[T](dst); len(out) > 0 {
		combiner.(SliceFunc[T])(out, sys.Slice[T](a)[:len(out)], sys.Slice[T](b)[:len(out)])
	}
}

func (l sliceLoop[T]) fold(combiner any, dst []byte, srcs [][]byte) {
	// A source that is dst must be read before dst is written, so those before it are folded elsewhere.
	partial, own := dst, slices.IndexFunc(srcs, func(src []byte) bool { return sys.Overlap(dst, src) })
	if own >= 2 {
		room := BorrowRoom(len(dst))
		defer ReturnRoom(room)
		partial = *room
	}
	left := srcs[0]
	for i := 1; i < len(srcs); i++ {
		if i == own {
			partial = dst
		}
		l.apply(combiner, partial, left, srcs[i])
		left = partial
	}
}

var rooms = sync.Pool{New: func() any { return new([]byte) }}

// BorrowRoom returns size bytes, aligned for any type, for [ReturnRoom] to take back.
func BorrowRoom(size int) *[]byte {
	room := rooms.Get().(*[]byte)
	if cap(*room) < size {
		*room = sys.Aligned(size)
	}
	*room = (*room)[:size]
	return room
}

// ReturnRoom lets another call borrow room.
func ReturnRoom(room *[]byte) { rooms.Put(room) }
