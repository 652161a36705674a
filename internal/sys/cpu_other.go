//go:build !amd64 && !arm64

package sys

import "sync/atomic"

// cpu_asm.go documents these.

func Pause()             {}
func Own(*atomic.Uint64) {}
