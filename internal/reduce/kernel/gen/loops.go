package main

import "fmt"

// A loop is one operator in Go. Each needs a function of its own, because an
// operator passed as a value would cost a call for every element.
type loop struct{ Name, Constraint, format string }

var loops = []loop{
	{"sum", "ordered", "%s + %s"},
	{"prod", "ordered", "%s * %s"},
	{"complexProd", "complexNumber", "multiply(%s, %s)"},
	{"min", "ordered", "min(%s, %s)"},
	{"max", "ordered", "max(%s, %s)"},
	{"and", "integer", "%s & %s"},
	{"or", "integer", "%s | %s"},
	{"xor", "integer", "%s ^ %s"},
}

// Store returns the statement that combines the sources, from the left, at an
// offset in bytes.
func (l loop) Store(sources, offset string) string {
	element := func(source string) string { return fmt.Sprintf("*at[T](%s, %s)", source, offset) }
	expr := element(sources[:1])
	for _, source := range sources[1:] {
		expr = fmt.Sprintf(l.format, expr, element(string(source)))
	}
	return element("dst") + " = " + expr
}

const loopFunctions = `{{range .}}
func {{.Name}}Loop[T {{.Constraint}}](dst, a, b, c, d unsafe.Pointer, n int) {
	i, size := 0, int(unsafe.Sizeof(T(0)))
	switch {
	case c == nil:
		for ; i+4*size <= n; i += 4 * size {
			{{.Store "ab" "i"}}
			{{.Store "ab" "i+size"}}
			{{.Store "ab" "i+2*size"}}
			{{.Store "ab" "i+3*size"}}
		}
		for ; i < n; i += size {
			{{.Store "ab" "i"}}
		}
	case d == nil:
		for ; i < n; i += size {
			{{.Store "abc" "i"}}
		}
	default:
		for ; i < n; i += size {
			{{.Store "abcd" "i"}}
		}
	}
}
{{end}}`
