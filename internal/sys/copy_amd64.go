package sys

import "golang.org/x/sys/cpu"

// CanStream is whether Stream differs from copy.
var CanStream = cpu.X86.HasAVX2

// CanOverwrite is whether Overwrite is known to beat CopyOwning. On a Zen 5 it takes half
// as long where the reader is on another die; on a Xeon it gained nothing.
var CanOverwrite = cpu.X86.HasERMS && amdFamily() >= zen5

const zen5 = 0x1a

// amdFamily is zero on any other maker's processor.
func amdFamily() uint32 {
	const auth = 0x68747541 // of "AuthenticAMD"
	if _, maker := cpuid(0); maker != auth {
		return 0
	}
	version, _ := cpuid(1)
	return version>>8&0xf + version>>20&0xff
}

// In these three, dst must be at least as long as src. They must not overlap, and should be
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

// Overwrite is copy by the string instruction, which may take a whole line from
// another core's cache without fetching what it held.
func Overwrite(dst, src []byte) int {
	size := min(len(dst), len(src))
	if size > 0 {
		moveString(&dst[0], &src[0], size)
	}
	return size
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

//go:noescape
func moveString(dst, src *byte, size int)

func cpuid(leaf uint32) (eax, ebx uint32)
