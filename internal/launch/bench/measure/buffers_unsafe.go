package measure

import (
	"sync/atomic"
	"unsafe"
)

// alignment is that of every buffer: a page, as in the OSU benchmarks.
const alignment = 4096

// aligned drops the bytes before the first aligned one.
func aligned(buf []byte) []byte {
	return buf[-uintptr(unsafe.Pointer(unsafe.SliceData(buf)))%alignment:]
}

// words views an aligned buffer as numbers. A last, partial word reaches
// into the buffer's spare capacity.
func words[T uint64 | float64 | float32 | ~uint16](buf []byte) []T {
	whole := buf[:(len(buf)+wordSize-1)/wordSize*wordSize]
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(whole))), len(whole)/int(unsafe.Sizeof(T(0))))
}

// text views buf as a string, which must not be kept past the next rewrite.
func text(buf []byte) string { return unsafe.String(unsafe.SliceData(buf), len(buf)) }

// firstWord views the start of a mapped page.
func firstWord(page []byte) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(&page[0])) }
