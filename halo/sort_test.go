package halo

import (
	"slices"
	"testing"
)

func TestTheDirectoryIsBalancedForAnyIDs(t *testing.T) {
	const each = 1000
	for _, ranks := range []int{2, 4, 7} {
		for shift := range 50 {
			for name, id := range map[string]func(i uint64) uint64{
				"strided":   func(i uint64) uint64 { return i * uint64(ranks) << shift },
				"negative":  func(i uint64) uint64 { return -i << shift },
				"clustered": func(i uint64) uint64 { return i%4<<62 + i/4<<shift },
			} {
				counts := make([]int, ranks)
				for i := range uint64(each * ranks) {
					counts[partOf(id(i), 1, ranks)]++
				}
				if slices.Max(counts) > each*5/4 {
					t.Errorf("%s IDs, shifted by %d: the ranks look after %v", name, shift, counts)
				}
			}
		}
	}
}
