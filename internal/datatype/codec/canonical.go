package codec

import (
	"bytes"
	"reflect"
	"slices"
)

// sortRuns sorts, in place, the runs of data that begin at starts. The last run
// reaches the end of data.
func sortRuns(data []byte, starts []int) {
	runs := make([][]byte, len(starts))
	end := len(data)
	for i, start := range slices.Backward(starts) {
		runs[i] = data[start:end]
		end = start
	}
	slices.SortFunc(runs, bytes.Compare)
	copy(data[starts[0]:], slices.Concat(runs...))
}

// clearPadding zeroes the bytes that belong to no named field in data, which
// holds any number of values of the pointer-free type t.
func clearPadding(t reflect.Type, data []byte) {
	for t.Kind() == reflect.Array {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return
	}
	for ; len(data) > 0; data = data[t.Size():] {
		var end uintptr
		for f := range t.Fields() {
			if f.Name != "_" {
				clear(data[end:f.Offset])
				end = f.Offset + f.Type.Size()
				clearPadding(f.Type, data[f.Offset:end])
			}
		}
		clear(data[end:t.Size()])
	}
}
