//go:build !portable

package link

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestBufferedBytesEndAWait(t *testing.T) {
	p := newTestPoller(t)
	near, far := connect(t, hangLimit)
	defer far.Close()
	s := add(t, p, near).socket.(*rawSocket)
	for i, step := range []struct {
		do    func()
		wakes bool
	}{
		{func() { s.setBuffered(true) }, false},
		{func() { p.alarm.change(func() { p.alarm.waiters++ }) }, true}, // as Wait does
		{func() { s.setBuffered(false) }, false},
		{func() { s.setBuffered(true) }, true},
		{func() { s.setBuffered(false) }, false},
		{p.Interrupt, true},
	} {
		step.do()
		if events := must(unix.EpollWait(p.epoll, make([]unix.EpollEvent, 1), 0)); (events > 0) != step.wakes {
			t.Errorf("step %d: %d events", i, events)
		}
	}
}
