package npy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/shmcomm/shmcomm/internal/array"
)

// A descr is how a header gives a type: a string for a scalar, and for a record a list
// of (name, descr) or (name, descr, shape), in which padding is opaque bytes with no name.

// Descr describes an item, without its padding. A scalar's has no quotes.
func (t Type) Descr() string {
	switch {
	case t.isRecord():
		var fields []string
		for _, f := range t.fields {
			text := fmt.Sprintf("('%s', %s", strings.Trim(strconv.QuoteToASCII(f.name), `"`), quoted(f.Descr()))
			if len(f.Axes) > 0 {
				text += ", " + spellShape(f.Axes)
			}
			fields = append(fields, text+")")
		}
		return "[" + strings.Join(fields, ", ") + "]"
	case t.isForeign():
		return t.code
	case t.Size == 1 || t.isOpaque():
		return "|" + t.code
	case t.bigEndian:
		return ">" + t.code
	}
	return "<" + t.code
}

// quoted gives a descr as a header has it.
func quoted(descr string) string {
	if strings.HasPrefix(descr, "[") {
		return descr
	}
	return "'" + descr + "'"
}

// maxItem is NumPy's own limit on an item's size.
const maxItem = math.MaxInt32

func parseDescr(descr any) (t Type, ok bool) {
	if spelling, ok := descr.(string); ok {
		return parseScalar(spelling)
	}
	entries, ok := descr.(list)
	for _, entry := range entries {
		f, ok := parseField(entry)
		size, fits := array.Product(append(slices.Clone(f.Axes), f.Size), maxItem-t.Size)
		if !ok || !fits {
			return Type{}, false
		}
		if f.offset = t.Size; f.name != "" || !f.isOpaque() {
			t.fields = append(t.fields, f)
		}
		t.Size += size
	}
	return t, ok
}

func parseField(entry any) (f field, ok bool) {
	parts, _ := entry.(tuple)
	if len(parts) != 2 && len(parts) != 3 {
		return f, false
	}
	name := parts[0]
	if titled, _ := name.(tuple); len(titled) == 2 {
		name = titled[1]
	}
	if f.name, ok = name.(string); !ok {
		return f, false
	}
	if f.Type, ok = parseDescr(parts[1]); ok && len(parts) == 3 {
		f.Axes, ok = parseShape(parts[2])
	}
	return f, ok
}

// parseScalar also takes types that are no numbers, such as text, so that their arrays have a shape.
// The code of one is its whole spelling, and its size may be understated.
func parseScalar(whole string) (t Type, ok bool) {
	spelling := whole
	if spelling != "" && strings.Contains("<>=|", spelling[:1]) {
		t.bigEndian, spelling = spelling[0] == '>', spelling[1:]
	}
	if spelling == "" {
		return t, false
	}
	for code, n := range numbers {
		if spelling == n.name || slices.Contains(strings.Fields(n.aliases), spelling) {
			t.code = code
		}
	}
	t.code = cmp.Or(t.code, spelling)
	t.Size, _ = strconv.Atoi(t.code[1:])
	t.bigEndian = t.bigEndian && t.Size > 1
	if t.isForeign() {
		t.code = whole
	}
	return t, 0 <= t.Size && t.Size <= maxItem
}

// parseShape takes a tuple of lengths.
func parseShape(value any) (shape []int, ok bool) {
	lengths, ok := value.(tuple)
	shape = make([]int, len(lengths))
	for i, length := range lengths {
		if shape[i], ok = length.(int); !ok {
			break
		}
	}
	return shape, ok
}

// spellShape writes one as Python does.
func spellShape(shape []int) string {
	text := strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ", ")
	if len(shape) == 1 {
		text += ","
	}
	return "(" + text + ")"
}
