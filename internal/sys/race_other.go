//go:build !race

package sys

// race_unsafe.go documents these.

const Race = false

func RaceRead([]byte)    {}
func RaceWrite([]byte)   {}
func RaceSend(uint64)    {}
func RaceReceive(uint64) {}

func RaceCloseUnseen(c chan struct{}) { close(c) }
