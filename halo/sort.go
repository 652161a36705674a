package halo

import (
	"math/bits"
	"slices"
)

// partOf divides the hashes into equal ranges, and each of those into parts. It says in which part of its range an ID lies.
func partOf(id uint64, ranges, parts int) int {
	// Each bit of the ID affects all of the hash, so IDs with any stride or in any clusters spread evenly.
	id = (id ^ id>>32) * 0xd6e8feb86659fd93
	id = (id ^ id>>32) * 0xd6e8feb86659fd93
	part, _ := bits.Mul64(id*uint64(ranges), uint64(parts))
	return int(part)
}

// sorted is entries by partOf, and otherwise in their old order.
type sorted struct {
	entries       []entry
	starts        []int // of each part, and then the end
	ranges, parts int
}

// sortEntries is a counting sort, into room if that is long enough.
func sortEntries(room, entries []entry, ranges, parts int) sorted {
	starts := make([]int, parts+1)
	for _, e := range entries {
		starts[partOf(e.id, ranges, parts)]++
	}
	next, dst := startsOf(starts), resize(room, len(entries))
	for _, e := range entries {
		at := &next[partOf(e.id, ranges, parts)]
		dst[*at] = e
		*at++
	}
	return sorted{dst, starts, ranges, parts}
}

func (s *sorted) part(i int) []entry { return s.entries[s.starts[i]:s.starts[i+1]] }

// copyPlaces gives the entries that were sorted the places that their copies now have.
func (s *sorted) copyPlaces(entries []entry) {
	next := slices.Clone(s.starts)
	for i := range entries {
		at := &next[partOf(entries[i].id, s.ranges, s.parts)]
		entries[i].place = s.entries[*at].place
		*at++
	}
}
