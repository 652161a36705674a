package array

import (
	"slices"
	"testing"
)

func TestRanksShareTheLeastSurface(t *testing.T) {
	square, cube := []int{720, 720}, []int{64, 64, 64}
	for _, c := range []struct {
		wish  Wish
		total int
		want  []int
	}{
		{Wish{Shape: square}, 72, []int{9, 8}},
		{Wish{Shape: square}, 25, []int{5, 5}},
		{Wish{Shape: square}, 7, []int{7, 1}},
		{Wish{Shape: square}, 1, []int{1, 1}},
		{Wish{Shape: square, Periodic: []bool{true, true}}, 4, []int{2, 2}},
		{Wish{Shape: square, Periodic: []bool{true, false}}, 2, []int{1, 2}},
		{Wish{Shape: []int{10, 1000}}, 8, []int{1, 8}},
		{Wish{Shape: []int{2, 3}}, 6, []int{2, 3}},
		{Wish{Shape: []int{1, 5}}, 5, []int{1, 5}},
		{Wish{Shape: []int{2, 2}}, 7, []int{7, 1}},
		{Wish{Shape: cube}, 360, []int{9, 8, 5}},
		{Wish{Shape: cube, Ranks: []int{0, 1, 0}}, 12, []int{4, 1, 3}},
		{Wish{Shape: cube, Ranks: []int{0, 0, 2}}, 12, []int{3, 2, 2}},
		{Wish{Shape: slices.Repeat([]int{32}, 8)}, 65536, slices.Repeat([]int{4}, 8)},
		{Wish{Shape: slices.Repeat([]int{32}, 5)}, 60480, []int{12, 10, 9, 8, 7}},
	} {
		if l, err := NewLayout(c.wish, c.total); err != nil || !slices.Equal(l.Ranks, c.want) {
			t.Errorf("%d ranks for %+v: got %v, %v; want %v", c.total, c.wish, l, err, c.want)
		}
	}
}
