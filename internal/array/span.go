package array

// A Span is Len consecutive places along one axis.
type Span struct{ Start, Len int }

// Block0 cuts n places into parts, of which the first take the extras, and returns the part of that number.
func Block0(n, parts, i int) Span {
	each, extras := n/parts, n%parts
	span := Span{Start: i*each + min(i, extras), Len: each}
	if i < extras {
		span.Len++
	}
	return span
}
