package progress

import (
	"runtime"
	"time"

	"github.com/shmcomm/shmcomm/internal/link"
)

// With no call awake, either the timer ticks or the progress goroutine's doorbell is armed.
// An armed bell costs each sender a system call, so the timer covers for as long as the
// program keeps making calls. The tick that finds that it has stopped arms the bell.
// A parked call has the bell armed at once. With nothing pending there is neither.

// HandOverLocked is for a call that has made progress or new work, and is about to return.
func (l *Loop) HandOverLocked() {
	if l.parked > 0 || l.napper != nil {
		l.leaveToBackground()
	} else if l.awake == 0 {
		l.RemindLocked(l.due())
	}
}

// RemindLocked makes sure of a tick.
func (l *Loop) RemindLocked(u Urgency) {
	if u > l.asked {
		l.ask(u)
	}
}

func (l *Loop) ask(u Urgency) {
	if l.asked = u; u > l.ticking {
		l.setTimer(u)
	}
}

func (l *Loop) setTimer(u Urgency) {
	period := l.config.Timing.Tick
	if l.ticking = u; u == Later {
		period = max(period, l.config.Timing.LazyTick)
	}
	if !l.stopped {
		l.timer.Reset(period)
	}
}

// leaveToBackground makes sure that a frame wakes somebody, if anything depends on that.
func (l *Loop) leaveToBackground() {
	switch bells := l.config.Host.Bells; {
	case l.stopped:
	case l.napper != nil: // register the work queued since it fell asleep, so that peers wake it for that too
		if l.lastLook() {
			bells().Nap.Ring()
		}
	case l.awake == 0 && (l.parked > 0 || l.due() > l.ticking):
		l.armed = true
		if bells().Progress.Arm(); l.lastLook() {
			bells().Progress.Wake()
		}
	}
}

// disarm is for a call that is about to watch the lanes itself.
func (l *Loop) disarm() {
	if l.armed {
		l.armed = false
		l.config.Host.Bells().Progress.Disarm()
	}
}

// tick is the timer's function.
func (l *Loop) tick() {
	if !l.TryLock() { // waiting for the lock would cost its holder a system call
		l.timer.Reset(l.config.Timing.Tick)
		return
	}
	defer l.Unlock()
	if l.stopped {
		return
	}
	engine, was, next := l.config.Engine, l.ticking, l.asked
	l.ticking, l.asked = Never, Never
	for s := l.stalled.First(); s != nil && l.Now()-s.since >= l.config.Timing.Stall; s = l.stalled.First() {
		s.wake()
	}
	opsMayStall := l.stallOps()
	if l.Network != nil {
		l.Network.Tick()
	}
	if l.awake == 0 {
		if l.poll(true); l.hasWork() {
			l.config.Host.Bells().Progress.Wake()
		} else {
			engine.WantRoomLocked() // ticks may go on for ever, while a neighbor computes
		}
	}
	if next != Never {
		next = max(next, l.due())
	} else if !l.stalled.Empty() || opsMayStall {
		next = Later
	}
	if next > l.ticking {
		l.setTimer(next)
	}
	l.sockets.tick(was == Soon && l.ticking != Soon)
	l.leaveToBackground()
}

// run is the progress goroutine. Apart from its armed bell, a peer may wake it for an urgent frame.
func (l *Loop) run() {
	bell := &l.config.Host.Bells().Progress
	l.Lock()
	defer l.Unlock()
	for !l.stopped {
		ticket := bell.Ticket()
		l.poll(true)
		busy := l.awake == 0 && l.workLocked()
		if busy {
			l.PollLocked()
		} else if due := l.due(); l.awake == 0 && (l.parked > 0 || due == Soon || due > l.ticking) {
			ticket, l.armed = bell.Arm(), true
			busy = l.lastLook()
		} else {
			l.disarm()
		}
		if l.napper != nil {
			l.leaveToBackground()
		}
		l.unlockForWoken()
		if !busy {
			l.sleep(bell, ticket, 0)
		}
		l.Lock()
	}
}

// unlockForWoken lets a call that was just woken run at once, on this thread.
func (l *Loop) unlockForWoken() {
	woke := l.woke
	l.woke = false
	if l.Unlock(); woke {
		runtime.Gosched()
	}
}

// sockets is the state of the socket goroutine. A waiting call polls the sockets itself, and
// meanwhile that goroutine rests, since being woken for each packet would take the call's CPU.
type sockets struct {
	polledByCall bool // since the goroutine last looked
	polledInTick bool // since the last tick
	resting      bool
	restEnded    chan struct{}
}

func (s *sockets) notePoll() { s.polledByCall, s.polledInTick = true, true }

// tick ends the rest if no call is polling, or if no tick will follow soon.
func (s *sockets) tick(last bool) {
	if last || !s.polledInTick {
		s.endRest()
	}
	s.polledInTick = false
}

func (s *sockets) endRest() {
	s.polledByCall = false
	if s.resting {
		s.resting = false
		select {
		case s.restEnded <- struct{}{}:
		default:
		}
	}
}

// ServeLocked starts the socket goroutine.
func (l *Loop) ServeLocked(n *link.Network) {
	l.Network, l.sockets.restEnded = n, make(chan struct{}, 1)
	l.background.Go(l.serve)
}

func (l *Loop) serve() {
	n, s, timing := l.Network, &l.sockets, &l.config.Timing
	timer := time.NewTimer(timing.Tick)
	defer timer.Stop()
	l.Lock()
	defer l.Unlock()
	for !l.stopped {
		n.CheckSilence()
		callsPoll := s.polledByCall && l.napper == nil && (l.parked == 0 || l.awake > 0)
		if l.PollLocked() {
			if !callsPoll && l.workLocked() {
				l.poll(true)
			}
			l.leaveToBackground()
			callsPoll = callsPoll && s.polledByCall // that may have left the sockets to this goroutine
		}
		var rest time.Duration
		switch {
		case callsPoll && l.Serving == 0:
			rest = max(timing.LazyTick, timing.Tick)
		case callsPoll, n.Working(): // a socket that another goroutine is reading stays ready
			rest = timing.Tick
		}
		s.resting, s.polledByCall = rest > 0, false
		if l.unlockForWoken(); rest == 0 {
			n.Poller.Wait(link.CheckEvery(n.Timeout))
		} else {
			timer.Reset(rest)
			select {
			case <-timer.C:
			case <-s.restEnded:
			case <-n.Stopped():
			}
		}
		l.Lock()
	}
}
