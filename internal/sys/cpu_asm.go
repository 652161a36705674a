//go:build amd64 || arm64

package sys

import "sync/atomic"

// Pause tells the processor that the caller is spinning.
func Pause()

// Own starts to fetch a cache line for writing, and does not wait for it.
//
//go:noescape
func Own(line *atomic.Uint64)
