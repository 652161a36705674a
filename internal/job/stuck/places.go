package stuck

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// The runtime tells where another goroutine is only as text:
//
//	goroutine 1 [sync.Mutex.Lock, 2 minutes]:
//	sync.(*Mutex).Lock(...)
//		go/src/sync/mutex.go:46
//	main.run({0x6f0, 0xc0}, 0xc1)
//		solver/main.go:42 +0x1d

const (
	maxDump   = 8 << 20
	maxPlaces = 4
	library   = "github.com/shmcomm/shmcomm/"
)

func dump(size int, all bool) string {
	buf := make([]byte, size)
	return string(buf[:runtime.Stack(buf, all)])
}

// ownGoroutine returns how the caller's stack begins in a dump.
func ownGoroutine() string { return "goroutine " + strings.Fields(dump(64, false))[1] + " " }

// Stacks are those of all goroutines.
type Stacks []string

// TakeStacks stops the process for a moment.
func TakeStacks() Stacks { return strings.Split(dump(maxDump, true), "\n\n") }

// places gives the program's own line at which a goroutine stands. With others, it adds those of goroutines that wait in a call.
func (stacks Stacks) places(goroutine string, others bool) (found []string) {
	modules := []string{"main", "command-line-arguments"}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			modules = append(modules, m.Path)
		}
	}
	for _, stack := range stacks {
		own := strings.HasPrefix(stack, goroutine)
		inCall := (own || others) && strings.Contains(stack, library+"internal/engine.")
		if !own && !inCall {
			continue
		}
		place := placeOf(stack, modules)
		if place != "" && !inCall {
			place += " (" + stateOf(stack) + ")"
		}
		switch {
		case place == "":
		case own:
			found = slices.Insert(found, 0, place)
		case !slices.Contains(found, place):
			found = append(found, place)
		}
	}
	return found[:min(len(found), maxPlaces)]
}

// busy reports whether a goroutine will go on with no other goroutine's help.
func (stacks Stacks) busy(goroutine string) bool {
	return slices.ContainsFunc(stacks, func(stack string) bool {
		if !strings.HasPrefix(stack, goroutine) {
			return false
		}
		switch stateOf(stack) {
		case "running", "runnable":
			return true
		case "sleep", "IO wait", "syscall": // which is also how a call waits
			return !strings.Contains(stack, library+"internal/engine.")
		}
		return false
	})
}

func stateOf(stack string) string {
	_, state, _ := strings.Cut(stack, "[")
	return state[:max(strings.IndexAny(state, ",]"), 0)]
}

// placeOf returns the innermost frame that is neither the standard library's nor this one's, if there is one.
func placeOf(stack string, modules []string) string {
	lines := strings.Split(stack, "\n")
	for i := 1; i+1 < len(lines) && !strings.HasPrefix(lines[i], "created by "); i++ {
		file, isFrame := strings.CutPrefix(lines[i+1], "\t")
		file, _, _ = strings.Cut(file, " +0x")
		function := lines[i][:max(strings.LastIndex(lines[i], "("), 0)]
		inModule := func(path string) bool {
			rest, ok := strings.CutPrefix(function, path)
			return ok && path != "" && strings.IndexAny(rest, "./_") == 0
		}
		ours := strings.HasPrefix(function, library) && !strings.Contains(file, "_test.go:")
		if isFrame && slices.ContainsFunc(modules, inModule) && !ours && !strings.HasPrefix(function, "golang.org/x/sys/") {
			return fmt.Sprintf("%s, in %s", file, function[strings.LastIndex(function, "/")+1:])
		}
	}
	return ""
}
