package sys

// CanStream is whether Stream differs from copy.
const CanStream = true

// Stream is copy with stores that go to memory, past the caches. The slices
// must not overlap, and should be at most a few MiB, since the goroutine cannot
// be preempted meanwhile.
func Stream(dst, src []byte) {
	const line = 64
	size := min(len(dst), len(src))
	start := min(int(-Address(dst)%line), size)
	lines := (size - start) / line
	copy(dst[:start], src)
	copy(dst[start+lines*line:], src[start+lines*line:])
	if lines > 0 {
		streamLines(&dst[start], &src[start], lines)
	}
}

//go:noescape
func streamLines(dst, src *byte, lines int)
