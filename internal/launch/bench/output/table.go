package output

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Table is rows of cells, the heading first. Its first column is aligned left,
// and the others right.
type Table [][]string

// WriteText writes the table for a terminal.
func (t Table) WriteText(w *bytes.Buffer) {
	for _, cells := range t.padded() {
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
}

func (t Table) padded() Table {
	widths := make([]int, len(t[0]))
	for _, cells := range t {
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	widths[0] = -widths[0]
	padded := make(Table, len(t))
	for row, cells := range t {
		for i, cell := range cells {
			padded[row] = append(padded[row], fmt.Sprintf("%*s", widths[i], cell))
		}
	}
	return padded
}
