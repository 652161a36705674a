package array

import (
	"cmp"
	"slices"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// FromFortran copies an array that is not empty, whose first axis varies fastest
// in src, to dst, where the last does. Its items have that size.
func FromFortran(dst, src []byte, shape []int, size int) {
	var loops []sys.Loop
	dstStep, srcStep := len(src), size
	for _, length := range shape {
		dstStep /= length
		if length > 1 {
			loops = append(loops, sys.Loop{Count: length, DstStep: dstStep, SrcStep: srcStep})
		}
		srcStep *= length
	}
	slices.SortFunc(loops, func(a, b sys.Loop) int { return cmp.Compare(b.Count, a.Count) }) // the longest innermost
	copyInTiles(dst, src, size, loops)
}

// tileItems is few enough that a tile's lines stay in the cache, even if its strides put many in one set.
const tileItems = 512

// copyInTiles halves the longest loop until it has a tile, so that both sides use all of each line that they touch.
func copyInTiles(dst, src []byte, size int, loops []sys.Loop) {
	longest, items := 0, 1
	for i, l := range loops {
		if items *= l.Count; l.Count > loops[longest].Count {
			longest = i
		}
	}
	if items <= tileItems {
		copyLoops(dst, src, size, loops)
		return
	}
	whole := loops[longest]
	half := whole.Count / 2
	loops[longest].Count = half
	copyInTiles(dst, src, size, loops)
	loops[longest].Count = whole.Count - half
	copyInTiles(dst[half*whole.DstStep:], src[half*whole.SrcStep:], size, loops)
	loops[longest] = whole
}
