// Package flat holds the collective algorithms that run on one team, one a
// file. Everything here works on bytes, trusts its arguments, and runs inside a
// collective.
//
// Costs are given for p ranks and n bytes.
package flat

import "github.com/shmcomm/shmcomm/internal/sys"

// A Span is a range of bytes.
type Span struct{ Start, End int }

func (s Span) Len() int { return s.End - s.Start }

// Of is the span's part of b, which may be nil or shorter than the span.
func (s Span) Of(b []byte) []byte { return b[min(s.Start, len(b)):min(s.End, len(b))] }

// Share is the ith of n nearly equal parts of s, in whole elements.
func (s Span) Share(i, n, element int) Span {
	count := s.Len() / element
	return Span{s.Start + count*i/n*element, s.Start + count*(i+1)/n*element}
}

// cut is up to length bytes of s, from that far into it.
func (s Span) cut(from, length int) Span {
	return Span{min(s.Start+from, s.End), min(s.Start+from+length, s.End)}
}

// Pieces is a buffer cut into spans.
type Pieces struct{ size, step int }

// Cut cuts size bytes into spans of whole elements, no longer than limit unless
// one element is. There is always at least one, so that even an empty call's
// signature is compared.
func Cut(size, limit, element int) Pieces {
	if size <= limit {
		return Pieces{size, size}
	}
	return Pieces{size, max(limit/element, 1) * element}
}

// All yields the spans in order.
func (p Pieces) All(yield func(Span) bool) {
	for start := 0; ; start += p.step {
		end := min(start+p.step, p.size)
		if !yield(Span{start, end}) || end == p.size {
			return
		}
	}
}

// Block is the ith of the blocks of that size in b.
func Block(b []byte, i, size int) []byte { return b[i*size:][:size] }

// Place is copy, but free when the call is in place.
func Place(dst, src []byte) {
	if !sys.Same(dst, src) {
		copy(dst, src)
	}
}
