package sys

import "golang.org/x/sys/cpu"

// CanStream is whether Stream differs from copy.
var CanStream = cpu.X86.HasAVX2

// In these two, dst must be at least as long as src. They must not overlap, and should be
// at most a few MiB, since the goroutine cannot be preempted meanwhile.

// Stream is copy with stores that go to memory, past the caches. Where dst is
// longer than src, it may spoil the rest of the last cache line.
func Stream(dst, src []byte) {
	start, end := wholeLines(dst, len(src))
	if !CanStream || start == end {
		copy(dst, src)
		return
	}
	copy(dst, src[:start])
	var last *[cacheLine]byte
	if end < len(src) && end+cacheLine <= len(dst) {
		last = new([cacheLine]byte) // an ordinary store would have to fetch that line
		copy(last[:], src[end:])
	} else {
		copy(dst[end:], src[end:])
	}
	streamLines(&dst[start], &src[start], (end-start)/cacheLine, last)
}

// CopyOwning is copy for a dst that lies in another core's cache. It asks for
// each line well before it writes there.
func CopyOwning(dst, src []byte) {
	OwnAll(dst[:min(len(src), ownAtOnce)])
	if len(src) <= ownAtOnce || !cpu.X86.HasAVX2 {
		copy(dst, src)
		return
	}
	start, end := wholeLines(dst, len(src))
	copy(dst, src[:start])
	ownLines(&dst[start], &src[start], (end-start)/cacheLine)
	copy(dst[end:], src[end:])
}

const (
	cacheLine = 64
	ownAtOnce = 4 << 10
)

// wholeLines returns the range of those among the first size bytes of b.
func wholeLines(b []byte, size int) (start, end int) {
	start = min(int(-Address(b[:size:len(b)])%cacheLine), size)
	return start, start + (size-start)&^(cacheLine-1)
}

// streamLines puts last, unless it is nil, after the others.
//
//go:noescape
func streamLines(dst, src *byte, lines int, last *[cacheLine]byte)

//go:noescape
func ownLines(dst, src *byte, lines int)
