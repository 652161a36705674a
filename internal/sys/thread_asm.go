//go:build (amd64 || arm64) && !go1.28

package sys

import (
	"runtime"
	"slices"
	"sync"
)

// The runtime kills a process that resumes a coroutine from a goroutine locked to its thread, and has no
// cheap way to ask whether one is. So this file reads a word of the runtime's record of the goroutine.
// It is built only for the Go releases that CI has run, and finds the word by experiment.

// goroutineWords is how much of that record is searched. It is shorter than any release's.
const goroutineWords = 40

func currentGoroutine() *[goroutineWords]uintptr

// MayBeLockedToThread is false only if the calling goroutine is not locked to its thread.
func MayBeLockedToThread() bool {
	word := lockWord()
	return word < 0 || currentGoroutine()[word] != 0
}

// UnlockThread undoes the caller's LockOSThreads, or does nothing if the word was not found.
// The runtime itself must not have locked the goroutine, as it does during init.
func UnlockThread() {
	for word := lockWord(); word >= 0 && currentGoroutine()[word] != 0; {
		runtime.UnlockOSThread()
	}
}

var lockWord = sync.OnceValue(func() int {
	found := make(chan int)
	go func() { found <- findLockWord() }() // a new goroutine is not locked
	return <-found
})

// findLockWord returns the index of the one word that is set just while the goroutine is locked, or else -1.
func findLockWord() int {
	var follows [goroutineWords]int
	const rounds = 4
	for range rounds {
		before := *currentGoroutine()
		runtime.LockOSThread()
		during := *currentGoroutine()
		runtime.UnlockOSThread()
		for i, after := range currentGoroutine() {
			if before[i] == 0 && during[i] != 0 && after == 0 {
				follows[i]++
			}
		}
	}
	word := slices.Index(follows[:], rounds)
	if word < 0 || slices.Contains(follows[word+1:], rounds) {
		return -1
	}
	return word
}
