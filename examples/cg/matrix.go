package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// A matrix holds the nonzero entries of each of its rows.
type matrix [][]entry

type entry struct {
	column int
	value  float64
}

// poisson returns the five-point Laplacian on a grid of side×side points.
func poisson(side int) matrix {
	a := make(matrix, side*side)
	for i := range a {
		a[i] = append(make([]entry, 0, 5), entry{i, 4})
		for _, step := range [][2]int{{-1, 0}, {1, 0}, {0, -1}, {0, 1}} {
			if y, x := i/side+step[0], i%side+step[1]; 0 <= min(x, y) && max(x, y) < side {
				a[i] = append(a[i], entry{y*side + x, -1})
			}
		}
	}
	return a
}

// multiply sets dst to a·x.
func (a matrix) multiply(dst, x []float64) {
	for i, row := range a {
		sum := 0.0
		for _, e := range row {
			sum += e.value * x[e.column]
		}
		dst[i] = sum
	}
}

// tidy sorts each row by column, and adds up entries that share a place.
func (a matrix) tidy() {
	for i, row := range a {
		slices.SortStableFunc(row, byColumn)
		a[i] = row[:0]
		for _, e := range row {
			if last := len(a[i]) - 1; last >= 0 && a[i][last].column == e.column {
				a[i][last].value += e.value
			} else {
				a[i] = append(a[i], e)
			}
		}
	}
}

func byColumn(a, b entry) int { return cmp.Compare(a.column, b.column) }

// at returns one element of a tidy matrix.
func (a matrix) at(row, column int) float64 {
	if i, found := slices.BinarySearchFunc(a[row], entry{column: column}, byColumn); found {
		return a[row][i].value
	}
	return 0
}

// check makes the cheap tests that a tidy matrix is symmetric and positive
// definite, as conjugate gradients need. It forgives rounding in the last digits.
func (a matrix) check() error {
	for i, row := range a {
		if a.at(i, i) <= 0 {
			return fmt.Errorf("the matrix is not positive definite: entry (%d, %d) is %g", i+1, i+1, a.at(i, i))
		}
		for _, e := range row {
			if mirror := a.at(e.column, i); math.Abs(e.value-mirror) > 1e-12*a.at(i, i) {
				return fmt.Errorf("the matrix is not symmetric: entry (%d, %d) is %g but (%d, %d) is %g",
					i+1, e.column+1, e.value, e.column+1, i+1, mirror)
			}
		}
	}
	return nil
}
