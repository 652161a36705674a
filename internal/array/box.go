// Package array is the geometry of an array that is divided among ranks, in blocks or by
// lists, and the plans by which its bytes move: to ghost cells and back, to another layout, or to a file.
package array

import (
	"slices"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// MaxAxes is the most that an array has.
const MaxAxes = 8

// byteAxis runs through the bytes of one element.
const byteAxis = MaxAxes

// A Box is a range of cells along each axis, and of the bytes of each cell. Axes
// that the array does not have are 1 long. A box also describes memory that holds
// just those bytes, with the last axis varying fastest.
type Box struct{ Start, Size [MaxAxes + 1]int }

// Whole is all of an array with elements of that size.
func Whole(shape []int, element int) Box {
	var b Box
	for axis := range b.Size {
		b.Size[axis] = 1
	}
	copy(b.Size[:], shape)
	b.Size[byteAxis] = element
	return b
}

// Bytes is the box's volume.
func (b *Box) Bytes() int {
	n := 1
	for _, size := range b.Size {
		n *= size
	}
	return n
}

// Empty reports whether the box has no cells.
func (b *Box) Empty() bool { return slices.Contains(b.Size[:MaxAxes], 0) }

// Offset is where part starts in memory that holds b.
func (b *Box) Offset(part *Box) int {
	offset := 0
	for axis, size := range b.Size {
		offset = offset*size + part.Start[axis] - b.Start[axis]
	}
	return offset
}

func intersect(a, b Box) Box {
	for axis := range a.Size {
		start := max(a.Start[axis], b.Start[axis])
		end := min(a.Start[axis]+a.Size[axis], b.Start[axis]+b.Size[axis])
		a.Start[axis], a.Size[axis] = start, max(end-start, 0)
	}
	return a
}

// Slabs are a box cut into smaller ones, which follow each other in memory that holds it.
type Slabs struct {
	Count int
	box   Box
	axis  int // a slab is 1 long on the axes before this, and whole on those after
	parts int // along axis
}

// Cut makes slabs of at most limit bytes. How it cuts depends only on b's size.
func (b *Box) Cut(limit int) Slabs {
	if b.Bytes() == 0 {
		return Slabs{}
	}
	axis, layer := byteAxis, 1
	for ; axis > 0 && layer*b.Size[axis] <= limit; axis-- {
		layer *= b.Size[axis]
	}
	parts := (b.Size[axis]-1)/(limit/layer) + 1
	return Slabs{Count: b.Bytes() / (layer * b.Size[axis]) * parts, box: *b, axis: axis, parts: parts}
}

// At returns the slab of that number.
func (s *Slabs) At(i int) Box {
	b := s.box
	share := Block0(b.Size[s.axis], s.parts, i%s.parts)
	b.Start[s.axis], b.Size[s.axis] = b.Start[s.axis]+share.Start, share.Len
	i /= s.parts
	for axis := s.axis - 1; axis >= 0; axis-- {
		b.Start[axis], b.Size[axis], i = b.Start[axis]+i%b.Size[axis], 1, i/b.Size[axis]
	}
	return b
}

// A copying moves one box between two pieces of memory, in runs as long as both allow.
type copying struct {
	dst, src int        // where it starts in each
	run      int        // bytes
	loops    []sys.Loop // innermost first
}

// newCopying takes two boxes of one size that are not empty, each with the memory that holds it.
func newCopying(dstMemory, dst, srcMemory, src *Box) copying {
	c := copying{dst: dstMemory.Offset(dst), src: srcMemory.Offset(src), run: 1}
	dstStep, srcStep := 1, 1
	for axis := byteAxis; axis >= 0; axis-- {
		c.repeat(sys.Loop{Count: dst.Size[axis], DstStep: dstStep, SrcStep: srcStep})
		dstStep, srcStep = dstStep*dstMemory.Size[axis], srcStep*srcMemory.Size[axis]
	}
	return c
}

// repeat adds an outer loop, or lengthens the run or the loop that it would continue.
func (c *copying) repeat(outer sys.Loop) {
	switch last := len(c.loops) - 1; {
	case outer.Count == 1:
	case last < 0 && outer.DstStep == c.run && outer.SrcStep == c.run:
		c.run *= outer.Count
	case last >= 0 && outer.DstStep == c.loops[last].Count*c.loops[last].DstStep && outer.SrcStep == c.loops[last].Count*c.loops[last].SrcStep:
		c.loops[last].Count *= outer.Count
	default:
		c.loops = append(c.loops, outer)
	}
}

func (c *copying) do(dst, src []byte) { copyLoops(dst[c.dst:], src[c.src:], c.run, c.loops) }

func copyLoops(dst, src []byte, run int, loops []sys.Loop) {
	switch last := len(loops) - 1; len(loops) {
	case 0:
		copy(dst[:run], src[:run])
	case 1:
		sys.CopyRuns(dst, src, run, loops[0], sys.Loop{Count: 1, DstStep: 1, SrcStep: 1})
	case 2:
		sys.CopyRuns(dst, src, run, loops[0], loops[1])
	default:
		for i := range loops[last].Count {
			copyLoops(dst[i*loops[last].DstStep:], src[i*loops[last].SrcStep:], run, loops[:last])
		}
	}
}
