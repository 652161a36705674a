package sys

import "unsafe"

// A Loop repeats a copy Count times, moving on by so many bytes in each slice.
// All three are positive.
type Loop struct{ Count, DstStep, SrcStep int }

// CopyRuns copies runs of size bytes, for each step of inner within each step of outer.
// It panics, having copied nothing, if either slice is too short.
func CopyRuns(dst, src []byte, size int, inner, outer Loop) {
	_ = dst[(outer.Count-1)*outer.DstStep+(inner.Count-1)*inner.DstStep+size-1]
	_ = src[(outer.Count-1)*outer.SrcStep+(inner.Count-1)*inner.SrcStep+size-1]
	to, from := unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0])
	switch size {
	case 1:
		copyRunsOf[uint8](to, from, inner, outer)
	case 2:
		copyRunsOf[uint16](to, from, inner, outer)
	case 4:
		copyRunsOf[uint32](to, from, inner, outer)
	case 8:
		copyRunsOf[uint64](to, from, inner, outer)
	case 12:
		copyRunsOf[struct{ A, B, C uint32 }](to, from, inner, outer)
	case 16:
		copyRunsOf[struct{ A, B uint64 }](to, from, inner, outer)
	case 24:
		copyRunsOf[struct{ A, B, C uint64 }](to, from, inner, outer)
	case 32:
		copyRunsOf[struct{ A, B, C, D uint64 }](to, from, inner, outer)
	default:
		for i := range outer.Count {
			d, s := i*outer.DstStep, i*outer.SrcStep
			for range inner.Count {
				copy(dst[d:d+size], src[s:s+size])
				d, s = d+inner.DstStep, s+inner.SrcStep
			}
		}
	}
}

// copyRunsOf moves each run through registers, with no call and no check. An array would go by the stack.
func copyRunsOf[Run any](dst, src unsafe.Pointer, inner, outer Loop) {
	for i := range outer.Count {
		d, s := i*outer.DstStep, i*outer.SrcStep
		for range inner.Count {
			*(*Run)(unsafe.Add(dst, d)) = *(*Run)(unsafe.Add(src, s))
			d, s = d+inner.DstStep, s+inner.SrcStep
		}
	}
}
