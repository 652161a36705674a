package collective

import (
	"iter"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A coroutine runs a function again and again, and lets it pause in the middle. The zero value is ready.
type coroutine struct {
	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool
	// exiting is set by a function that is ending in runtime.Goexit, before its last pause.
	exiting bool
}

// resume returns when f has returned or paused. It calls f unless that is paused already. F is the same each time.
func (c *coroutine) resume(f func()) {
	if sys.MayBeLockedToThread() {
		onNewGoroutine(func() { c.resumeHere(f) })
	} else {
		c.resumeHere(f)
	}
	if c.exiting { // the exit passes to whoever resumes it next
		go c.next()
		*c = coroutine{}
	}
}

// resumeHere must not be called on a goroutine that is locked to its thread, or the runtime kills the process.
func (c *coroutine) resumeHere(f func()) {
	if c.next == nil {
		c.next, c.stop = iter.Pull(func(yield func(struct{}) bool) {
			c.yield = yield
			for f(); c.pause(); {
				f()
			}
		})
	}
	c.next()
}

// pause is for the function. It reports false once the coroutine is closed.
func (c *coroutine) pause() bool {
	sys.UnlockThread() // an operator of the program's may have left it locked
	return c.yield(struct{}{})
}

// close ends the goroutine of a coroutine whose function is not paused.
func (c *coroutine) close() {
	if c.stop != nil {
		onNewGoroutine(c.stop)
	}
}

func onNewGoroutine(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}
