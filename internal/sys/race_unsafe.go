//go:build race

package sys

import (
	"runtime"
	"unsafe"
)

// Race is whether the race detector is on.
const Race = true

// RaceRead has the race detector take it that this goroutine read b.
func RaceRead(b []byte) { runtime.RaceReadRange(unsafe.Pointer(unsafe.SliceData(b)), len(b)) }

// RaceWrite has the race detector take it that this goroutine wrote b.
func RaceWrite(b []byte) { runtime.RaceWriteRange(unsafe.Pointer(unsafe.SliceData(b)), len(b)) }

// RaceCloseUnseen closes c, without the race detector's taking that to order anything.
func RaceCloseUnseen(c chan struct{}) {
	runtime.RaceDisable()
	close(c)
	runtime.RaceEnable()
}
