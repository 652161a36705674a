package engine

import (
	"context"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// A call inside an errand's function must not wait for that errand. Its context shows that at
// once, if it is the one that the function was given. Otherwise its goroutine does, which is
// too slow to ask for until the call has stalled.

// A follower is a call that is asleep behind an errand, for reports.
type follower struct {
	awaited string // the errand's name; empty if it waits for them all
	since   time.Duration
	inside  bool // the errand's function made its goroutine, and so may be waiting for it
	node    node[follower]
}

// followLocked sleeps until another goroutine has ended the first errand's turn, or ctx ends.
// That one makes all the progress meanwhile, so this does not spin. Awaited may be nil.
func (a *Agenda) followLocked(ctx context.Context, awaited *request) error {
	if err := a.checkOutside(ctx); err != nil {
		return err
	}
	if !a.taken {
		a.summonLocked()
	}
	if a.advanced == nil {
		a.advanced = make(chan struct{})
	}
	e, advanced, first := a.group.engine, a.advanced, a.errands.first.item
	f := &follower{since: e.now()}
	if awaited != nil {
		f.awaited = awaited.errand.Name
	}
	a.followers.push(&f.node, f)
	defer a.followers.remove(&f.node)
	var stall <-chan time.Time
	if first.inner != nil {
		stall = time.After(e.config.Timing.Stall)
	}
	for {
		e.mu.Unlock()
		select {
		case <-advanced:
			e.mu.Lock()
			return nil
		case <-ctx.Done():
			e.mu.Lock()
			return ctx.Err()
		case <-stall:
		}
		own, creator := GoroutineOf(string(debug.Stack()))
		e.mu.Lock()
		for inner := first.inner; inner != nil; inner = inner.nested() {
			if inner.goroutine == own {
				return first.selfWaitError()
			}
			f.inside = f.inside || inner.goroutine == creator
		}
	}
}

// nested is the agenda of the function that has the turn on a, or nil.
func (a *Agenda) nested() *Agenda {
	if a.errands.empty() {
		return nil
	}
	return a.errands.first.item.inner
}

type errandKey struct{ agenda *Agenda }

// Within marks the context that x gives to the program's code.
func (x *Errand) Within(ctx context.Context) context.Context {
	return context.WithValue(ctx, errandKey{x.agenda}, x)
}

// checkOutside is for a call that is to wait for one of a's errands.
func (a *Agenda) checkOutside(ctx context.Context) error {
	if x := a.errands.first.item; a.taken && ctx.Value(errandKey{a}) == x {
		return x.selfWaitError()
	}
	return nil
}

func (x *Errand) selfWaitError() error {
	return fault.New(fault.ErrInvalid, "this call would wait for the %s that it is in: use the communicator that the function is given", x.Name)
}

// Goroutine returns the number of the caller's. It takes microseconds.
func Goroutine() string {
	var start [64]byte
	own, _ := GoroutineOf(string(start[:runtime.Stack(start[:], false)]))
	return own
}

// GoroutineOf reads the number of a goroutine, and that of its creator if it has one, from its stack trace.
func GoroutineOf(stack string) (own, creator string) {
	own, _, _ = strings.Cut(strings.TrimPrefix(stack, "goroutine "), " ")
	_, creation, _ := strings.Cut(stack, "\ncreated by ")
	creation, _, _ = strings.Cut(creation, "\n")
	_, creator, _ = strings.Cut(creation, " in goroutine ")
	return own, creator
}
