package progress

import (
	"context"
	"time"

	"github.com/shmcomm/shmcomm/internal/list"
	"github.com/shmcomm/shmcomm/shm"
)

// A sleeper is the part of a wait that other goroutines can reach. A call has one from its first nap or park.
type sleeper struct {
	Place
	since  time.Duration
	stalls bool // it is to be woken after Timing.Stall
	own    Set
	loop   *Loop
	woken  chan struct{}
	parked bool

	node      list.Node[sleeper] // in asleep or spare
	broadNode list.Node[sleeper] // in broad, if it is Broad
	stallNode list.Node[sleeper] // in stalled, while it is parked and stalls
}

func (l *Loop) sleeperOf(p *Place, c *Cond, w *wait) *sleeper {
	if s := w.sleeper; s != nil {
		s.Peer, s.Queued = p.Peer, p.Queued
		return s
	}
	s := l.spare.Last()
	if s == nil {
		s = &sleeper{loop: l, woken: make(chan struct{}, 1)}
	} else {
		l.spare.Remove(&s.node)
	}
	s.Place, s.since, s.stalls, w.sleeper = *p, w.since, c.Stalled != nil, s
	if s.Set == nil {
		s.Set = &s.own
	}
	if s.Set.sleeper = s; c.Follow != nil {
		s.stalls = c.Follow(s.Set) && s.stalls
	}
	if l.asleep.Push(&s.node, s); s.Broad {
		l.broad.Push(&s.broadNode, s)
	}
	return s
}

func (l *Loop) dismiss(s *sleeper) {
	if l.asleep.Remove(&s.node); s.Broad {
		l.broad.Remove(&s.broadNode)
	}
	s.own.Reset(0)
	s.Set.sleeper, s.Place = nil, Place{}
	l.spare.Push(&s.node, s)
}

// AsleepLocked yields the calls that have gone to sleep and the Ops that have stalled, and how long each has waited.
func (l *Loop) AsleepLocked(yield func(Place, time.Duration) bool) {
	for s := range l.asleep.All {
		if !yield(s.Place, l.Now()-s.since) {
			return
		}
	}
	for op := range l.ops.All {
		if op.stalled && !yield(op.Place, l.Now()-op.since) {
			return
		}
	}
}

func (l *Loop) nap(s *sleeper, c *Cond) {
	l.disarm()
	bell := &l.config.Host.Bells().Nap
	ticket := bell.Arm()
	if !l.lastLook() && !c.Holds() {
		l.napper = s
		l.Unlock()
		l.sleep(bell, ticket, l.config.Timing.NapLength)
		l.Lock()
		l.napper = nil
	}
	bell.Disarm()
}

// lastLook follows the arming of a doorbell. It asks to be woken for what comes without
// a frame, and looks once more. It reports whether there is work, so that nobody may sleep.
func (l *Loop) lastLook() bool {
	l.config.Engine.WantRoomLocked()
	for s := range l.broad.All {
		if s.Flag.Word != nil {
			s.Flag.Sleepers.Add(l.config.Host)
		}
	}
	for op := range l.ops.All {
		if op.Flag.Word != nil {
			op.Flag.Sleepers.Add(l.config.Host)
		}
	}
	l.sockets.endRest()
	return l.poll(true) || l.hasWork()
}

// sleep waits on a doorbell until it is rung or, if timeout is not 0, for that long.
func (l *Loop) sleep(bell *shm.Doorbell, ticket shm.Ticket, timeout time.Duration) {
	bell.Wait(ticket, timeout)
	if timeout == 0 && !l.config.Timing.Recheck {
		// The lowest bit of a ticket says only whether the bell is armed.
		for now := bell.Ticket(); now|1 == ticket|1; now = bell.Ticket() {
			bell.Wait(now, 0)
		}
	}
}

func (l *Loop) park(ctx context.Context, s *sleeper, w *wait) {
	if s.stalls = s.stalls && !w.stalled; s.stalls {
		l.stalled.Push(&s.stallNode, s)
		l.RemindLocked(Later)
	}
	s.parked = true
	l.awake, l.parked = l.awake-1, l.parked+1
	l.countAsleep(l.awake == 0 && !l.stopped)
	l.leaveToBackground()
	l.Unlock()
	select {
	case <-s.woken:
	case <-ctx.Done():
	}
	l.Lock()
	s.unpark()
	l.awake++
	select { // so that wake never blocks
	case <-s.woken:
	default:
	}
}

func (s *sleeper) unpark() {
	if l := s.loop; s.parked {
		s.parked, l.parked = false, l.parked-1
		l.countAsleep(false)
		if s.stalls {
			l.stalled.Remove(&s.stallNode)
		}
	}
}

// wake has s look at its condition again. A call that is spinning soon does anyway.
func (s *sleeper) wake() {
	switch l := s.loop; {
	case s.parked:
		s.unpark()
		l.woke = true
		s.woken <- struct{}{}
	case s == l.napper:
		l.config.Host.Bells().Nap.Ring()
	}
}

// BroadcastLocked wakes the calls whose Place is Broad, and has the Ops looked at.
func (l *Loop) BroadcastLocked() {
	if !l.ops.Empty() {
		l.RemindLocked(Soon)
	}
	for s := range l.broad.All {
		s.wake()
	}
}

func (l *Loop) checkFlags() {
	for s := range l.broad.All {
		if s.parked && s.Flag.Raised() {
			s.wake()
		}
	}
}
