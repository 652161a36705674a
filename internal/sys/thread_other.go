//go:build !(amd64 || arm64) || go1.28

package sys

// thread_asm.go documents these.

func MayBeLockedToThread() bool { return true }
func UnlockThread()             {}
