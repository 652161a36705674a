package store

import (
	"iter"
	"math"
	"slices"

	"github.com/shmcomm/shmcomm/internal/array"
)

// A tiling cuts an array of items into boxes, which it numbers in the file's order.
type tiling struct {
	shape   []int
	order   []int // of the axes in the file, the fastest first
	largest []int // tile
	parts   []int // along each axis
}

// A tile is a range of items along each axis.
type tile struct{ start, size []int }

// memoryRun is how many bytes of a tile should lie together in memory: a few cache lines.
const memoryRun = 256

// newTiling makes tiles of at most limit items, each of which is one run of the file.
//
// In Fortran order such a tile may have a single item in each of memory's rows. So unless the
// file is sequential, a tile starts with a short run of memory, and is that many runs of the file.
func newTiling(shape []int, f form, limit int) tiling {
	t := tiling{shape: shape, largest: slices.Repeat([]int{1}, len(shape))}
	for axis := range slices.Backward(shape) {
		t.order = append(t.order, axis)
	}
	if f.fortran {
		if !f.sequential {
			t.grow(min(memoryRun/max(f.itemSize, 1), int(math.Sqrt(float64(limit)))))
		}
		slices.Reverse(t.order)
	}
	t.grow(limit)
	for axis, length := range shape {
		t.parts = append(t.parts, (length+t.largest[axis]-1)/t.largest[axis])
	}
	return t
}

// grow lengthens the tile along each axis in order, while it spans those before and keeps within limit.
func (t *tiling) grow(limit int) {
	for _, axis := range t.order {
		layer := volume(t.largest) / t.largest[axis]
		if t.largest[axis] = max(min(limit/layer, t.shape[axis]), 1); t.largest[axis] < t.shape[axis] {
			return
		}
	}
}

func volume(size []int) int {
	n := 1
	for _, length := range size {
		n *= length
	}
	return n
}

func (t *tiling) count() int { return volume(t.parts) }

func (t *tiling) whole() tile { return tile{make([]int, len(t.shape)), t.shape} }

func (t *tiling) at(i int) tile {
	at := tile{make([]int, len(t.shape)), make([]int, len(t.shape))}
	for _, axis := range t.order {
		share := array.Block0(t.shape[axis], t.parts[axis], i%t.parts[axis])
		at.start[axis], at.size[axis], i = share.Start, share.Len, i/t.parts[axis]
	}
	return at
}

// runs yields the first item and the length of each run of the file that is in a tile, in order.
func (t *tiling) runs(of tile) iter.Seq2[int, int] {
	length := 1
	for _, axis := range t.order {
		if length *= of.size[axis]; of.size[axis] < t.shape[axis] {
			break
		}
	}
	return func(yield func(int, int) bool) {
		for done := 0; done < volume(of.size); done += length {
			first, step, rest := 0, 1, done
			for _, axis := range t.order {
				first += (of.start[axis] + rest%of.size[axis]) * step
				step, rest = step*t.shape[axis], rest/of.size[axis]
			}
			if !yield(first, length) {
				return
			}
		}
	}
}
