//go:build !(amd64 || arm64) || go1.28

package sys

// MayBeLockedToThread is documented in thread_asm.go.
func MayBeLockedToThread() bool { return true }
