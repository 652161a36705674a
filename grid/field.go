package grid

import (
	"fmt"
	"math"
	"slices"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Field has a value for each cell of a grid.
type Field[T any] struct {
	// Data is this rank's block, with its ghost cells on every side. It is empty if
	// the block is. Between calls it may be swapped for another slice as long.
	Data []T
	// Stride is how many elements lie from a cell to the next along each axis.
	Stride []int

	hidden
	*field
}

type hidden = array.Hidden

// A field is all that does not depend on T.
type field struct {
	grid  *Grid
	part  *array.Part
	depth int // of its deepest ghosts

	exchanges [reaches]exchange
	copies    []*copyPlan // the last few into this field, oldest first
	// A copy may run while an exchange is pending.
	exchanger, copier array.Mover
}

// maxGhost keeps sums of widths far from overflow.
const maxGhost = 1 << 20

// NewField returns a field of zeros, with ghost cells that deep on every side of the
// block: one depth, or one for each axis. It involves no other rank, but a field is exchanged
// only with fields of the same type and depths. T must be pointer-free.
func NewField[T any](g *Grid, ghost ...int) (*Field[T], error) {
	inner, elements, err := newField(g, datatype.Of[T](), ghost)
	if err != nil {
		rank := comm.NoRank
		if g != nil {
			rank = g.comm.Rank()
		}
		return nil, &comm.OpError{Op: "grid.NewField", Rank: rank, Peer: comm.NoRank, Err: err}
	}
	f := &Field[T]{Data: make([]T, elements), Stride: make([]int, len(g.layout.Shape)), hidden: array.Hide(inner.part), field: inner}
	// Each cell of a face across the rows would otherwise lie in another page than the last few.
	sys.AdviseHugePages(sys.Bytes(f.Data))
	for axis, stride := len(f.Stride)-1, 1; axis >= 0; axis-- {
		f.Stride[axis] = stride
		stride *= inner.part.Memory.Size[axis]
	}
	return f, nil
}

func newField(g *Grid, element *datatype.Info, ghost []int) (f *field, elements int, err error) {
	switch {
	case g == nil:
		return nil, 0, errNilGrid
	case !element.Plain:
		return nil, 0, typed.Invalid("%s holds pointers, so it cannot travel as bytes", element.Type)
	case len(ghost) != 1 && len(ghost) != len(g.layout.Shape):
		return nil, 0, typed.Invalid("ghost has %d depths; give one, or one for each of the %d axes", len(ghost), len(g.layout.Shape))
	}
	var depths [array.MaxAxes]int
	for axis := range g.layout.Shape {
		if depths[axis] = ghost[axis%len(ghost)]; depths[axis] < 0 || depths[axis] > maxGhost {
			return nil, 0, typed.Invalid("ghost is %d; it must be from 0 to %d", depths[axis], maxGhost)
		}
	}
	f = &field{grid: g, part: array.NewPart(g.group(), g.layout, element, depths), depth: slices.Max(ghost)}
	size := f.part.Memory.Size[:len(g.layout.Shape)]
	elements, ok := array.Product(size, math.MaxInt>>16/max(element.Size, 1))
	if !ok {
		return nil, 0, typed.Invalid("cannot allocate %s × %s", array.Spell(size), element.Type)
	}
	if err := sys.CheckMemory(int64(elements * element.Size)); err != nil {
		return nil, 0, typed.Invalid("cannot allocate %s × %s: %v", array.Spell(size), element.Type, err)
	}
	for reach, name := range reachNames {
		if slices.Min(ghost) != f.depth {
			name += fmt.Sprint(", depths ", ghost)
		}
		f.exchanges[reach].signed = datatype.Qualified(element, name)
	}
	return f, elements, nil
}

// Index returns where in Data a cell lies, given its coordinates in the whole grid. Ghost
// cells continue past the block without wrapping round, so -1 can be one.
//
// It panics if this rank holds no such cell, except that the place just past a row is
// allowed, as the end of a slice. For an empty block it is 0. In an inner loop, add Stride instead.
func (f *Field[T]) Index(cell ...int) int { return f.index(cell) }

func (f *field) index(cell []int) (index int) {
	memory, axes := &f.part.Memory, len(f.part.Layout.Shape)
	if len(cell) != axes {
		panic(fmt.Sprintf("grid.Index: %d coordinates for a grid of %d axes", len(cell), axes))
	}
	for axis, at := range cell {
		offset, size := at-memory.Start[axis], memory.Size[axis]
		if uint(offset) >= uint(size) && (offset != size || axis < axes-1 || size == 0) {
			return f.indexOutside(axis, at)
		}
		index = index*size + offset
	}
	return index
}

func (f *field) indexOutside(axis, at int) int {
	memory := &f.part.Memory
	if memory.Empty() {
		return 0
	}
	panic(fmt.Sprintf("grid.Index: %d on axis %d is outside rank %d's block and its ghosts, which run from %d to %d",
		at, axis, f.grid.comm.Rank(), memory.Start[axis], memory.Start[axis]+memory.Size[axis]-1))
}

// contents is a Field without its type. Each call hands over to a function of this: generic
// code is compiled in the user's package, where little of this module can be inlined.
type contents struct {
	*field   // nil unless it is from NewField
	data     []byte
	elements int
}

func (f *Field[T]) contents() contents {
	if f == nil {
		return contents{}
	}
	return contents{f.field, sys.Bytes(f.Data), len(f.Data)}
}

// unmade is the error of a call on a field that is not from NewField.
func unmade(kind *collective.Kind) error { return typed.Wrap(nil, kind, array.ErrUnmade) }
