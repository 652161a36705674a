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
		copyRunsOf[[1]byte](to, from, inner, outer)
	case 2:
		copyRunsOf[[2]byte](to, from, inner, outer)
	case 4:
		copyRunsOf[[4]byte](to, from, inner, outer)
	case 8:
		copyRunsOf[[8]byte](to, from, inner, outer)
	case 12:
		copyRunsOf[[3]uint32](to, from, inner, outer)
	case 16:
		copyRunsOf[[16]byte](to, from, inner, outer)
	case 24:
		copyRunsOf[[3]uint64](to, from, inner, outer)
	case 32:
		copyRunsOf[[4]uint64](to, from, inner, outer)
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

// copyRunsOf moves each run as a value, with no call and no check.
func copyRunsOf[Run any](dst, src unsafe.Pointer, inner, outer Loop) {
	for i := range outer.Count {
		d, s := i*outer.DstStep, i*outer.SrcStep
		for range inner.Count {
			run := *(*Run)(unsafe.Add(src, s)) // a copy through a variable need not allow for overlap
			*(*Run)(unsafe.Add(dst, d)) = run
			d, s = d+inner.DstStep, s+inner.SrcStep
		}
	}
}
