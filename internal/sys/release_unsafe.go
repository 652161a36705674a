package sys

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// StoreRelease is Store, except that later loads may pass it. On amd64 that is an ordinary store.
func StoreRelease(word *atomic.Uint64, value uint64) {
	if runtime.GOARCH == "amd64" && !Race {
		*(*uint64)(unsafe.Pointer(word)) = value
	} else {
		word.Store(value)
	}
}
