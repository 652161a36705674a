//go:build !portable

package link

import (
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// An alarm tells a Poller what epoll cannot see: that it is interrupted, or that
// streams hold bytes which have already left their sockets. It makes a system
// call only if a goroutine is waiting. Any goroutine may use it.
type alarm struct {
	event       int         // an eventfd in the poller's set, readable while ringing
	anyBuffered atomic.Bool // spares Ready the lock

	mu                   sync.Mutex
	buffered             []*Stream
	waiters              int
	interrupted, ringing bool
}

// change runs f under the lock, and then rings or stops as is due.
func (a *alarm) change(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
	a.anyBuffered.Store(len(a.buffered) > 0)
	due := a.waiters > 0 && (a.interrupted || len(a.buffered) > 0)
	count := [8]byte{1}
	switch {
	case due && !a.ringing:
		unix.Write(a.event, count[:])
	case !due && a.ringing:
		unix.Read(a.event, count[:])
	}
	a.ringing = due
}

// addBuffered adds the buffered streams to ready, unless they are there.
func (a *alarm) addBuffered(ready []*Stream) []*Stream {
	if !a.anyBuffered.Load() {
		return ready
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	polled := len(ready)
	for _, s := range a.buffered {
		if !slices.Contains(ready[:polled], s) {
			ready = append(ready, s)
		}
	}
	return ready
}

func (s *rawSocket) setBuffered(buffered bool) {
	if buffered == s.buffered {
		return
	}
	s.buffered = buffered
	a := &s.poller.alarm
	a.change(func() {
		if buffered {
			a.buffered = append(a.buffered, s.stream)
		} else {
			a.buffered = slices.DeleteFunc(a.buffered, func(other *Stream) bool { return other == s.stream })
		}
	})
}
