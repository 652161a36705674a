package engine

import (
	"runtime"
	"time"

	"github.com/shmcomm/shmcomm/shm"
)

// The keeper is the goroutine that makes progress when no call does: while
// calls are parked, while started requests are pending, and when a peer
// rouses it. Its bell is armed only in the first two cases, so a message to a
// rank that is merely computing costs the sender no system call.

// duty is the state that decides who watches the lanes.
type duty struct {
	outside     int // waiters spinning or napping
	napping     bool
	parked      int
	pending     int // started requests that are not done
	keeperArmed bool
	changes     uint32 // counts alerts
	wokeSleeper bool

	// A request is usually waited for soon after it starts, so arming the bell
	// for each would be waste. Instead the keeper ticks for as long as requests
	// keep starting, and arms the bell for those that it finds pending.
	ticking, startedLately bool

	sleepers, spareSleepers list[sleeper]
	watchers, general       list[sleeper] // parked on a board; parked for any event

	spinRounds             int
	fewThreads             bool // spinning would hold up other goroutines
	noYieldUntil, yieldBan time.Duration
}

const (
	tick     = 2 * time.Millisecond
	slowTick = 128 * time.Millisecond
)

func (d *duty) init(config Config) {
	d.fewThreads = config.Goroutines || runtime.GOMAXPROCS(0) == 1
	if !config.Crowded {
		d.spinRounds = spinRounds
	}
}

func (e *Engine) startTicking() {
	e.startedLately = true
	if !e.ticking {
		e.ticking = true
		e.self.block.keeperBell.Wake()
	}
}

// handOver leaves the lanes to the keeper, if they need watching and no waiter
// is outside to do it. Every waiter calls it before it parks or returns.
func (e *Engine) handOver() {
	if e.outside > 0 || e.closing.left || e.parked == 0 && (e.ticking || !e.hasWork()) {
		return
	}
	bell := &e.self.block.keeperBell
	bell.Arm()
	e.keeperArmed = true
	bulk := e.bulk
	e.announceSleep()
	if e.progress(nil); bulk != e.bulk {
		bell.Wake() // there is more to move
	}
}

func (e *Engine) hasWork() bool { return e.pending > 0 || len(e.backlog) > 0 || len(e.copies) > 0 }

// announceSleep asks to be rung for the events that come without a frame. The
// caller has armed a bell, and makes progress afterwards.
func (e *Engine) announceSleep() {
	if e.closing.left {
		return
	}
	for _, p := range e.backlog {
		if p.link == nil {
			p.block.wantRoom.add(e.self.place)
			if !p.lockedOut { // else draining would not help
				p.block.rouse()
			}
		}
	}
	for s := range e.watchers.all {
		s.wakes.add(e.self.place)
	}
	if e.network != nil {
		e.network.callToDuty()
	}
}

func (e *Engine) keep() {
	bell := &e.self.block.keeperBell
	interval, nextTick := tick, time.Duration(0)
	e.mu.Lock()
	defer e.mu.Unlock()
	for !e.closing.left {
		bulk := e.bulk
		var ticket shm.Ticket
		e.keeperArmed = e.outside == 0 && (e.parked > 0 || e.hasWork())
		if e.keeperArmed {
			ticket = bell.Arm()
			e.announceSleep()
		} else {
			bell.Disarm()
			ticket = bell.Ticket()
		}
		e.wokeSleeper = false
		e.progress(nil)
		more := bulk != e.bulk && e.outside == 0
		woke := e.wokeSleeper

		// Ticks also retry a backlog, since nothing rings when a shared lane's lock is freed.
		now := e.now()
		if now >= nextTick {
			if interval = min(2*interval, slowTick); e.startedLately {
				interval = tick
			}
			e.ticking, e.startedLately = e.startedLately, false
			nextTick = now + interval
		} else if e.startedLately {
			nextTick = min(nextTick, now+tick)
		}
		var timeout time.Duration
		if e.ticking || len(e.backlog) > 0 {
			timeout = nextTick - now
		} else if !e.keeperArmed && e.outside == 0 && e.hasWork() {
			more = true
		}

		e.mu.Unlock()
		if woke || more {
			runtime.Gosched() // the woken call runs on this thread, at once
		}
		if !more {
			bell.Wait(ticket, timeout)
		}
		e.mu.Lock()
	}
}
