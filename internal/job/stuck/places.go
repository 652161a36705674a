package stuck

import (
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// The runtime tells where another goroutine is only as text:
//
//	goroutine 1 [sync.Mutex.Lock, 2 minutes]:
//	sync.(*Mutex).Lock(...)
//		go/src/sync/mutex.go:46
//	main.run({0x6f0, 0xc0}, 0xc1)
//		solver/main.go:42 +0x1d

const (
	maxPlaces   = 4
	inWaitGroup = "sync.WaitGroup.Wait" // a state
)

// A goroutine is what a stack trace says of one.
type goroutine struct {
	number, creator string
	state           string
	place           string // the program's innermost line, if it has one
	inCall          bool   // it is in the engine, and not in code of the program's that the engine has called
	inLibrary       bool   // likewise, but anywhere in the library
}

// Stacks are those of all goroutines.
type Stacks []goroutine

// TakeStacks stops the process for a moment.
func TakeStacks() (stacks Stacks) {
	for _, stack := range collective.Stacks(true) {
		stacks = append(stacks, ownSources().read(stack))
	}
	return stacks
}

func (s sources) read(stack string) (g goroutine) {
	g.number, g.creator = collective.GoroutineOf(stack)
	_, g.state, _ = strings.Cut(stack, "[")
	for _, end := range []string{"]", ",", " (durable)", " labels:"} {
		g.state, _, _ = strings.Cut(g.state, end)
	}
	for _, f := range framesOf(stack) {
		switch s.ownerOf(f.line) {
		case program:
			g.place = f.String()
			return g
		case dependency:
			g.place = f.String() // the outermost must do, if no line is the program's
		case libraryEngine:
			g.inCall, g.inLibrary, g.place = true, true, ""
		case library:
			g.inLibrary, g.place = true, "" // the dependency was the library's
		}
	}
	return g
}

// places gives the lines at which some goroutines stand, and then those at which others
// wait in a call: any with all, or else those that the first have made.
func (stacks Stacks) places(numbers []string, all bool) (found []string) {
	add := func(g goroutine) {
		place := g.place
		if !g.inCall {
			place += " (" + g.state + ")"
		}
		if g.place != "" && !slices.Contains(found, place) {
			found = append(found, place)
		}
	}
	for _, number := range numbers {
		if i := slices.IndexFunc(stacks, func(g goroutine) bool { return g.number == number }); i >= 0 {
			add(stacks[i])
		}
	}
	for _, g := range stacks {
		if g.inCall && (all || slices.Contains(numbers, g.creator)) {
			add(g)
		}
	}
	return found[:min(len(found), maxPlaces)]
}

// busy reports whether one of some goroutines may go on with no other rank's help.
func (stacks Stacks) busy(numbers []string) bool {
	return slices.ContainsFunc(stacks, func(g goroutine) bool {
		return slices.Contains(numbers, g.number) && (stacks.mayGoOn(g) || g.state == inWaitGroup && !g.inLibrary && stacks.orphanMayGoOn())
	})
}

// orphanMayGoOn is about the program's goroutines whose creators have ended, for which any WaitGroup may be waiting.
func (stacks Stacks) orphanMayGoOn() bool {
	living := map[string]bool{"": true}
	for _, g := range stacks {
		living[g.number] = true
	}
	return slices.ContainsFunc(stacks, func(g goroutine) bool { return !living[g.creator] && g.place != "" && stacks.mayGoOn(g) })
}

// mayGoOn is false only for the few states in which a goroutine waits for other ranks. In any other,
// such as on a lock or in a system call, it is on its way. A wait outside the library is taken to be for
// the outside world, as an idle service's is. Only a WaitGroup shows what it waits for: the goroutines that its own has made.
func (stacks Stacks) mayGoOn(g goroutine) bool {
	switch {
	case g.inCall:
		return g.state != "select" // a call that has waited for long is parked
	case g.state == "chan receive":
		return !g.inLibrary
	case g.state == inWaitGroup:
		return !g.inLibrary && slices.ContainsFunc(stacks, func(child goroutine) bool {
			return child.creator == g.number && child.place != "" && stacks.mayGoOn(child)
		})
	}
	return true
}
