package sys

import "golang.org/x/sys/cpu"

// CanStream is whether Stream differs from copy.
const CanStream = true

// The slices of these two must not overlap, and should be at most a few MiB,
// since the goroutine cannot be preempted meanwhile.

// Stream is copy with stores that go to memory, past the caches.
func Stream(dst, src []byte) {
	if dst, src = copyEdges(dst, src); len(src) == 0 {
		return
	}
	if cpu.X86.HasAVX2 {
		streamLinesWide(&dst[0], &src[0], len(src)/cacheLine)
	} else {
		streamLines(&dst[0], &src[0], len(src)/cacheLine)
	}
}

// CopyOwning is copy for a dst that lies in another core's cache. It asks for
// each line well before it writes there.
func CopyOwning(dst, src []byte) {
	if !cpu.X86.HasAVX2 {
		copy(dst, src)
	} else if dst, src = copyEdges(dst, src); len(src) > 0 {
		ownLines(&dst[0], &src[0], len(src)/cacheLine)
	}
}

const cacheLine = 64

// copyEdges copies all but the whole cache lines of dst, and returns those.
func copyEdges(dst, src []byte) (dstLines, srcLines []byte) {
	size := min(len(dst), len(src))
	start := min(int(-Address(dst)%cacheLine), size)
	end := start + (size-start)&^(cacheLine-1)
	if start > 0 {
		copy(dst[:start], src)
	}
	if end < size {
		copy(dst[end:], src[end:])
	}
	return dst[start:end], src[start:end]
}

//go:noescape
func streamLines(dst, src *byte, lines int)

//go:noescape
func streamLinesWide(dst, src *byte, lines int)

//go:noescape
func ownLines(dst, src *byte, lines int)
