package sys

import "golang.org/x/sys/cpu"

// CanStream is whether Stream differs from copy.
const CanStream = true

// Stream is CopyShared with stores that go to memory, past the caches.
func Stream(dst, src []byte) { byLines(streamLines, dst, src) }

// CopyShared is copy, for memory that another core has just used: it fetches
// well ahead, where the processor would not. The slices must not overlap, and
// should be at most a few MiB, since the goroutine cannot be preempted meanwhile.
func CopyShared(dst, src []byte) {
	if len(src) < fetchFrom || !cpu.X86.HasAVX2 {
		copy(dst, src)
	} else {
		byLines(fetchLines, dst, src)
	}
}

const fetchFrom = 2 << 10

// byLines gives move the whole cache lines of dst, and copies the ends itself.
func byLines(move func(dst, src *byte, lines int), dst, src []byte) {
	const line = 64
	size := min(len(dst), len(src))
	start := min(int(-Address(dst)%line), size)
	lines := (size - start) / line
	copy(dst[:start], src)
	copy(dst[start+lines*line:], src[start+lines*line:])
	if lines > 0 {
		move(&dst[start], &src[start], lines)
	}
}

//go:noescape
func streamLines(dst, src *byte, lines int)

//go:noescape
func fetchLines(dst, src *byte, lines int)
