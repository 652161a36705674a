//go:build !amd64 && !arm64

package sys

// Pause tells the processor that the caller is spinning.
func Pause() {}
