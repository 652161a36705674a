//go:build !amd64 && !arm64

package sys

import "sync/atomic"

// cpu_asm.go documents these.

func Pause()        {}
func Own(*byte)     {}
func Fetch(*byte)   {}
func OwnAll([]byte) {}

func Fence() { new(atomic.Int32).Add(1) }
