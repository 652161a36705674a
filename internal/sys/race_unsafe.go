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

// raceChannels stand for ways from one goroutine to another that the detector cannot see.
// Two that share a place only hide a race, and never invent one.
var raceChannels [1 << 14]uint64

func raceChannel(id uint64) unsafe.Pointer {
	return unsafe.Pointer(&raceChannels[id*0x9e3779b97f4a7c15>>50])
}

// RaceSend has the race detector take it that all this goroutine has done comes before a later RaceReceive with that id.
func RaceSend(id uint64) { runtime.RaceReleaseMerge(raceChannel(id)) }

// RaceReceive is the other end of RaceSend.
func RaceReceive(id uint64) { runtime.RaceAcquire(raceChannel(id)) }
