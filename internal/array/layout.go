package array

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// MaxCells keeps a count of cells, times a count of ranks, within an int.
const MaxCells = math.MaxInt>>17 + 1

// A Wish is a grid.Config. Each slice has one entry for each axis, or none.
type Wish struct {
	Shape, Ranks []int
	Periodic     []bool
	Sizes        [][]int // of an axis's blocks; nil if they are even
}

// A Layout says which rank owns each cell. Its slices have one entry for each axis, and never change.
type Layout struct {
	Shape, Ranks []int
	Periodic     []bool

	starts [MaxAxes][]int // of an axis's blocks, and then its end; nil if they are even
}

// NewLayout checks a user's wishes, and completes them for that many ranks.
func NewLayout(wish Wish, ranks int) (*Layout, error) {
	axes := len(wish.Shape)
	switch {
	case axes < 1 || axes > MaxAxes:
		return nil, invalid("Shape has %d axes; it must have from 1 to %d", axes, MaxAxes)
	case len(wish.Ranks) != 0 && len(wish.Ranks) != axes:
		return nil, invalid("Ranks has %d axes, but Shape has %d", len(wish.Ranks), axes)
	case len(wish.Periodic) != 0 && len(wish.Periodic) != axes:
		return nil, invalid("Periodic has %d axes, but Shape has %d", len(wish.Periodic), axes)
	case len(wish.Sizes) != 0 && len(wish.Sizes) != axes:
		return nil, invalid("Sizes has %d axes, but Shape has %d", len(wish.Sizes), axes)
	case slices.Min(wish.Shape) < 1:
		return nil, invalid("Shape is %v; each axis must have at least one cell", wish.Shape)
	}
	if _, ok := Product(wish.Shape, MaxCells); !ok {
		return nil, invalid("Shape is %v, which is more than the limit of %d cells", wish.Shape, MaxCells)
	}
	l := &Layout{Shape: slices.Clone(wish.Shape), Ranks: make([]int, axes), Periodic: make([]bool, axes)}
	copy(l.Periodic, wish.Periodic)
	copy(l.Ranks, wish.Ranks)
	given := "Ranks is"
	for axis, sizes := range wish.Sizes {
		if sizes == nil {
			continue
		}
		if err := l.divide(axis, sizes); err != nil {
			return nil, err
		}
		given = "Sizes makes Ranks"
	}
	best := l.bestRanks(ranks)
	if best == nil {
		return nil, invalid("%s %v, which cannot multiply to the communicator's %d ranks", given, l.Ranks, ranks)
	}
	l.Ranks = best
	return l, nil
}

// divide gives an axis blocks of those sizes.
func (l *Layout) divide(axis int, sizes []int) error {
	cells, starts := l.Shape[axis], []int{0}
	for place, size := range sizes {
		if size < 0 || size > cells {
			return invalid("Sizes[%d][%d] is %d; it must be from 0 to the axis's %d cells", axis, place, size, cells)
		}
		starts = append(starts, starts[place]+size)
	}
	if sum := starts[len(sizes)]; sum != cells {
		return invalid("Sizes[%d] sums to %d, but Shape[%d] is %d", axis, sum, axis, cells)
	}
	if l.Ranks[axis] != 0 && l.Ranks[axis] != len(sizes) {
		return invalid("Sizes[%d] has %d blocks, but Ranks[%d] is %d", axis, len(sizes), axis, l.Ranks[axis])
	}
	l.Ranks[axis], l.starts[axis] = len(sizes), starts
	return nil
}

func invalid(format string, args ...any) error { return fault.New(fault.ErrInvalid, format, args...) }

// Product multiplies numbers that are not negative, and reports false past the limit.
func Product(factors []int, limit int) (int, bool) {
	if slices.Contains(factors, 0) {
		return 0, true
	}
	product := 1
	for _, f := range factors {
		if f > limit/product {
			return 0, false
		}
		product *= f
	}
	return product, true
}

// Spell gives a shape as in "9 × 8".
func Spell(shape []int) string {
	if len(shape) == 0 {
		return "no axes"
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", " × ")
}

func (l *Layout) String() string {
	text := fmt.Sprintf("%s cells on %s ranks", Spell(l.Shape), Spell(l.Ranks))
	if slices.Contains(l.Periodic, true) {
		text += fmt.Sprintf(", periodic %v", l.Periodic)
	}
	for axis, starts := range l.starts {
		if starts != nil {
			text += fmt.Sprintf(", axis %d cut at %v", axis, starts[1:len(starts)-1])
		}
	}
	return text
}

// Coords is a rank's place along each axis.
func (l *Layout) Coords(rank int) (coords [MaxAxes]int) {
	for axis := len(l.Ranks) - 1; axis >= 0; axis-- {
		coords[axis], rank = rank%l.Ranks[axis], rank/l.Ranks[axis]
	}
	return coords
}

// RankAt undoes Coords.
func (l *Layout) RankAt(coords [MaxAxes]int) (rank int) {
	for axis, ranks := range l.Ranks {
		rank = rank*ranks + coords[axis]
	}
	return rank
}

// share is the cells along an axis of the ranks at that place.
func (l *Layout) share(axis, place int) Span {
	if starts := l.starts[axis]; starts != nil {
		return Span{starts[place], starts[place+1] - starts[place]}
	}
	return Block0(l.Shape[axis], l.Ranks[axis], place)
}

// PlaceOf is where along an axis the ranks are that own a cell.
func (l *Layout) PlaceOf(axis, cell int) int {
	if starts := l.starts[axis]; starts != nil {
		after, _ := slices.BinarySearch(starts, cell+1) // which passes over empty blocks
		return after - 1
	}
	each, longer := l.Shape[axis]/l.Ranks[axis], l.Shape[axis]%l.Ranks[axis]
	if cell < longer*(each+1) {
		return cell / (each + 1)
	}
	return (cell - longer) / each
}

// Block is what a rank owns.
func (l *Layout) Block(rank, element int) Box {
	b, coords := Whole(l.Shape, element), l.Coords(rank)
	for axis := range l.Shape {
		share := l.share(axis, coords[axis])
		b.Start[axis], b.Size[axis] = share.Start, share.Len
	}
	return b
}

// Wrap brings i within 0 to n-1.
func Wrap(i, n int) int {
	if i %= n; i < 0 {
		return i + n
	}
	return i
}
