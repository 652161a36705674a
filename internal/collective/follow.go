package collective

import (
	"context"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/list"
)

// A call inside the function of a Start must not wait for that Start. Its context shows that at
// once, if it is the one that the function was given. Otherwise its goroutine does, which is
// too slow to ask for until the call has stalled.

// A follower is a call that is asleep behind a pending collective, for reports.
type follower struct {
	awaited string // its name; empty if it waits for them all
	since   time.Duration
	inside  bool // a Start's function made its goroutine, and so may be waiting for it
	node    list.Node[follower]
}

// followLocked sleeps until another goroutine has ended the first one's turn, or ctx ends.
// That one makes all the progress meanwhile, so this does not spin. Awaited may be nil.
func (q *queue) followLocked(ctx context.Context, awaited *pending) error {
	if err := q.checkOutside(ctx); err != nil {
		return err
	}
	if !q.running {
		q.startWorkerLocked()
	}
	if q.advanced == nil {
		q.advanced = make(chan struct{})
	}
	e, advanced, first := q.group.engine, q.advanced, q.list.First()
	f := &follower{since: e.Now()}
	if awaited != nil {
		f.awaited = awaited.name
	}
	q.followers.Push(&f.node, f)
	defer q.followers.Remove(&f.node)
	var stall <-chan time.Time
	if first.inner != nil {
		stall = time.After(e.Config.Timing.Stall)
	}
	for {
		e.Unlock()
		select {
		case <-advanced:
			e.Lock()
			return nil
		case <-ctx.Done():
			e.Lock()
			return ctx.Err()
		case <-stall:
		}
		own, creator := GoroutineOf(string(debug.Stack()))
		e.Lock()
		for inner := first.inner; inner != nil; inner = inner.nested() {
			if inner.goroutine == own {
				return first.selfWaitError()
			}
			f.inside = f.inside || inner.goroutine == creator
		}
	}
}

// nested is the queue of the function that has the turn on q, or nil.
func (q *queue) nested() *queue {
	if q.list.Empty() {
		return nil
	}
	return q.list.First().inner
}

// startKey marks the context that a Start on a queue gives to its function.
type startKey struct{ queue *queue }

// checkOutside is for a call that is to wait for one of q's collectives.
func (q *queue) checkOutside(ctx context.Context) error {
	if p := q.list.First(); q.running && ctx.Value(startKey{q}) == p {
		return p.selfWaitError()
	}
	return nil
}

func (p *pending) selfWaitError() error {
	return fault.New(fault.ErrInvalid, "this call would wait for the %s that it is in: use the communicator that the function is given", p.name)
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
