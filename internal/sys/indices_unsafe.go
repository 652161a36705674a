package sys

import (
	"slices"
	"unsafe"
)

// Indices pick cells of an array. They know their bound, so a copy checks its slices once and not for each cell.
type Indices struct {
	list  []uint32
	bound int // above them all
}

// NewIndices keeps list, which must not change.
func NewIndices(list []uint32) Indices {
	if len(list) == 0 {
		return Indices{}
	}
	return Indices{list, int(slices.Max(list)) + 1}
}

// Slice returns those from i up to j.
func (x Indices) Slice(i, j int) Indices { return Indices{x.list[i:j], x.bound} }

// Gather copies the cells, of size bytes each, side by side into packed. It panics if either slice is too short.
func (x Indices) Gather(packed, array []byte, size int) { x.move(packed, array, size, true) }

// Scatter undoes Gather.
func (x Indices) Scatter(array, packed []byte, size int) { x.move(packed, array, size, false) }

// An array type would go by the stack, where these stay in registers.
type (
	bytes16 struct{ A, B uint64 }
	bytes32 struct{ A, B, C, D uint64 }
)

func (x Indices) move(packed, array []byte, size int, gather bool) {
	p := unsafe.Pointer(unsafe.SliceData(packed[: len(x.list)*size : len(packed)]))
	a := unsafe.Pointer(unsafe.SliceData(array[: x.bound*size : len(array)]))
	switch {
	case size == 8:
		moveCells[uint64](p, a, x.list, gather)
	case size == 4:
		moveCells[uint32](p, a, x.list, gather)
	case size == 16:
		moveCells[bytes16](p, a, x.list, gather)
	case size == 1:
		moveCells[uint8](p, a, x.list, gather)
	case size == 0:
	case size < 4:
		moveEnds[uint16](p, a, x.list, size, gather)
	case size < 8:
		moveEnds[uint32](p, a, x.list, size, gather)
	case size < 16:
		moveEnds[uint64](p, a, x.list, size, gather)
	case size <= 32:
		moveEnds[bytes16](p, a, x.list, size, gather)
	case size <= 64:
		moveEnds[bytes32](p, a, x.list, size, gather)
	case gather:
		for i, at := range x.list {
			copy(packed[i*size:][:size], array[int(at)*size:])
		}
	default:
		for i, at := range x.list {
			copy(array[int(at)*size:][:size], packed[i*size:])
		}
	}
}

// moveCells takes four at a time, or the loop would cost as much as the copies.
func moveCells[Cell any](packed, array unsafe.Pointer, list []uint32, gather bool) {
	side, i := unsafe.Slice((*Cell)(packed), len(list)), 0
	cell := func(at uint32) *Cell { return (*Cell)(unsafe.Add(array, uintptr(at)*unsafe.Sizeof(side[0]))) }
	four := func(i int) (*[4]Cell, *[4]uint32) {
		return (*[4]Cell)(unsafe.Add(packed, uintptr(i)*unsafe.Sizeof(side[0]))), (*[4]uint32)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(list)), i*4))
	}
	if gather {
		for ; i < len(list)-3; i += 4 {
			p, at := four(i)
			p[0], p[1], p[2], p[3] = *cell(at[0]), *cell(at[1]), *cell(at[2]), *cell(at[3])
		}
		for ; i < len(list); i++ {
			side[i] = *cell(list[i])
		}
		return
	}
	for ; i < len(list)-3; i += 4 {
		p, at := four(i)
		*cell(at[0]), *cell(at[1]), *cell(at[2]), *cell(at[3]) = p[0], p[1], p[2], p[3]
	}
	for ; i < len(list); i++ {
		*cell(list[i]) = side[i]
	}
}

// moveEnds is for cells of one to two Ends. It moves the first and the last of each, which may overlap.
func moveEnds[End any](packed, array unsafe.Pointer, list []uint32, size int, gather bool) {
	last := size - int(unsafe.Sizeof(*(*End)(nil)))
	for i, at := range list {
		dst, src := unsafe.Add(array, int(at)*size), unsafe.Add(packed, i*size)
		if gather {
			dst, src = src, dst
		}
		*(*End)(dst) = *(*End)(src)
		*(*End)(unsafe.Add(dst, last)) = *(*End)(unsafe.Add(src, last))
	}
}
