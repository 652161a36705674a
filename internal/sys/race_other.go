//go:build !race

package sys

// race_unsafe.go documents these.

const Race = false

func RaceRead([]byte)  {}
func RaceWrite([]byte) {}

func RaceCloseUnseen(c chan struct{}) { close(c) }
