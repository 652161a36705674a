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

// Fold returns the expression that combines the sources, from the left, at index.
func (l loop) Fold(sources string, index any) string {
	expr := fmt.Sprintf("%c[%v]", sources[0], index)
	for _, source := range sources[1:] {
		expr = fmt.Sprintf(l.format, expr, fmt.Sprintf("%c[%v]", source, index))
	}
	return expr
}

const loopFunctions = `{{range $op := .}}
func {{.Name}}Loop[T {{.Constraint}}](pdst, pa, pb, pc, pd unsafe.Pointer, n int) {
	dst, a, b := elements[T](pdst, n), elements[T](pa, n), elements[T](pb, n)
	switch {
	case pc == nil:
		i := 0
		for ; i+4 <= len(dst); i += 4 {
			dst, a, b := (*[4]T)(dst[i:i+4]), (*[4]T)(a[i:i+4]), (*[4]T)(b[i:i+4])
			{{- range 4}}
			dst[{{.}}] = {{$op.Fold "ab" .}}
			{{- end}}
		}
		for ; i < len(dst); i++ {
			dst[i] = {{.Fold "ab" "i"}}
		}
	case pd == nil:
		c := elements[T](pc, n)
		for i := range dst {
			dst[i] = {{.Fold "abc" "i"}}
		}
	default:
		c, d := elements[T](pc, n), elements[T](pd, n)
		for i := range dst {
			dst[i] = {{.Fold "abcd" "i"}}
		}
	}
}
{{end}}`
