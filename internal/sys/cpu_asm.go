//go:build amd64 || arm64

package sys

// Pause tells the processor that the caller is spinning.
func Pause()

// Own starts to fetch b's first cache line for writing, and does not wait for it.
//
//go:noescape
func Own(b []byte)
