//go:build !amd64 && !arm64

package sys

// cpu_asm.go documents these.

func Pause()        {}
func Own(*byte)     {}
func Fetch(*byte)   {}
func OwnAll([]byte) {}
