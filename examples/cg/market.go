package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
)

const maxLine = 1 << 20

func readFile(path string) (matrix, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readMarket(path, file)
}

// readMarket reads a Matrix Market file. Its errors start with name and a line.
func readMarket(name string, r io.Reader) (matrix, error) {
	var file market
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	number := 0
	for lines.Scan() {
		number++
		if err := file.parse(strings.TrimPrefix(lines.Text(), "\ufeff")); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%s:%d: the line is longer than %d bytes", name, number+1, maxLine)
	case err != nil:
		return nil, err
	case file.size == 0:
		return nil, fmt.Errorf("%s:%d: the file ends before the size of a matrix", name, max(number, 1))
	case len(file.entries) < file.declared:
		return nil, fmt.Errorf("%s:%d: the file ends after %d of its %d entries", name, number, len(file.entries), file.declared)
	}
	a := file.matrix()
	if err := a.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return a, nil
}

// A market is a Matrix Market file, as far as it has been read.
type market struct {
	symmetry       string // empty until the header
	size, declared int    // zero until the size line
	lower, upper   bool   // which triangles have had an entry
	entries        []placed
}

type placed struct {
	row int
	entry
}

func (m *market) parse(line string) error {
	if m.symmetry == "" && strings.TrimSpace(line) != "" {
		return m.parseHeader(line)
	}
	line, _, _ = strings.Cut(line, "%")
	switch words := strings.Fields(line); {
	case len(words) == 0:
		return nil
	case m.size == 0:
		return m.parseSize(words)
	default:
		return m.parseEntry(words)
	}
}

func (m *market) parseHeader(line string) error {
	words := strings.Fields(strings.ToLower(line))
	switch {
	case len(words) != 5 || strings.TrimLeft(words[0], "%") != "matrixmarket" || words[1] != "matrix":
		return fmt.Errorf("want a header such as %q, got %.60q", "%%MatrixMarket matrix coordinate real symmetric", line)
	case words[2] != "coordinate":
		return fmt.Errorf("the format must be coordinate, not %.40q", words[2])
	case words[3] != "real" && words[3] != "integer":
		return fmt.Errorf("the values must be real or integer, not %.40q", words[3])
	case words[4] != "symmetric" && words[4] != "general":
		return fmt.Errorf("the matrix must be symmetric or general, not %.40q", words[4])
	}
	m.symmetry = words[4]
	return nil
}

func (m *market) parseSize(words []string) error {
	var size [3]int
	for i := range size {
		if len(words) == len(size) {
			size[i], _ = strconv.Atoi(words[i])
		}
		if size[i] < 1 {
			return fmt.Errorf("want three positive numbers (rows, columns, entries), got %.60q", strings.Join(words, " "))
		}
	}
	switch rows, columns, entries := size[0], size[1], size[2]; {
	case rows != columns:
		return fmt.Errorf("the matrix must be square, not %d×%d", rows, columns)
	case entries < rows: // which also keeps a short file from claiming much memory
		return fmt.Errorf("the matrix is not positive definite: %d entries cannot fill a diagonal of %d", entries, rows)
	}
	m.size, m.declared = size[0], size[2]
	return nil
}

func (m *market) parseEntry(words []string) error {
	if len(words) != 3 {
		return fmt.Errorf("want a row, a column and a value, got %.60q", strings.Join(words, " "))
	}
	if len(m.entries) == m.declared {
		return fmt.Errorf("more entries than the %d declared", m.declared)
	}
	var place [2]int
	for i, what := range []string{"row", "column"} {
		index, err := strconv.Atoi(words[i])
		if err != nil || index < 1 || index > m.size {
			return fmt.Errorf("the %s must be from 1 to %d, not %.40q", what, m.size, words[i])
		}
		place[i] = index - 1
	}
	// Fortran writes 1.5e3 as 1.5D3.
	value, err := strconv.ParseFloat(strings.Replace(strings.ToLower(words[2]), "d", "e", 1), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return fmt.Errorf("the value must be a finite number such as -1.5e3, not %.40q", words[2])
	}
	row, column := place[0], place[1]
	m.lower, m.upper = m.lower || row > column, m.upper || row < column
	if m.symmetry == "symmetric" && m.lower && m.upper {
		return errors.New(`a symmetric file lists one triangle only; for both, put "general" in the header`)
	}
	m.entries = append(m.entries, placed{row, entry{column, value}})
	return nil
}

func (m *market) matrix() matrix {
	a := make(matrix, m.size)
	for _, e := range m.entries {
		a[e.row] = append(a[e.row], e.entry)
		if m.symmetry == "symmetric" && e.row != e.column {
			a[e.column] = append(a[e.column], entry{e.row, e.value})
		}
	}
	a.tidy()
	return a
}
