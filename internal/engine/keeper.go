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
//
// Arming the bell is waste if a call is about to wait anyway. So for as long as
// requests keep starting, or waits follow each other closely, the keeper ticks
// instead, and arms the bell itself when a tick finds that they have stopped.

// duty is the state that decides who looks at the lanes.
type duty struct {
	outside     int  // goroutines that are spinning, napping or copying
	napping     bool // one of those
	parked      int
	pending     int // started requests that are not done
	keeperArmed bool
	alerts      uint32 // counts them, under the lock
	wokeSleeper bool

	ticking       bool // the keeper will look within a tick, without being woken
	hurried       bool // it is ticking, and leaves its bell unarmed even for parked calls
	startedLately bool // since the last tick
	waits         int  // since the last tick
	lastTick      time.Duration

	listed, spare         list[sleeper]
	collectives, anything list[sleeper] // parked in a collective; parked for any alert

	yields yieldBan
	// These never change.
	spinRounds int
	fewThreads bool // spinning would hold up other goroutines
}

// hurriedWaits in one tick show that another will come before long.
const hurriedWaits = 16

func (d *duty) init(config *Config) {
	d.fewThreads = config.Goroutines || runtime.GOMAXPROCS(0) == 1
	if !config.Crowded {
		d.spinRounds = spinRounds
	}
}

// Spins is how often a collective should look at a board before it asks the engine to wait.
func (g *Group) Spins() int { return g.engine.duty.spinRounds * spinsPerRound / 4 }

func (e *Engine) startTickingLocked() {
	e.duty.startedLately = true
	if !e.duty.ticking {
		e.duty.ticking = true
		e.host.Bells().Keeper.Wake()
	}
}

// countWaitLocked has the keeper judge, now and then, whether waits are hurried.
func (e *Engine) countWaitLocked() {
	d := &e.duty
	d.waits++
	if d.parked > 0 && d.waits >= 4*hurriedWaits {
		e.startTickingLocked()
	}
}

// needsKeepingLocked reports whether anything depends on the lanes being looked at.
func (e *Engine) needsKeepingLocked() bool {
	return e.duty.parked > 0 || e.duty.pending > 0 || len(e.output.backlog) > 0 || e.mover.hasWork() || len(e.news.relays) > 0
}

// handOverLocked makes sure that somebody will do what is left to do. A
// goroutine that has been outside calls it before it parks or returns.
func (e *Engine) handOverLocked() {
	d := &e.duty
	switch {
	case e.closing.left:
	case d.napping:
		// Its bell is armed, but not for what has come up since it lay down.
		e.announceSleepLocked()
		e.progressLocked(nil)
		if e.canMoveLocked() {
			e.alertLocked()
		}
	case d.outside > 0 || !e.needsKeepingLocked():
	case d.ticking && (d.parked == 0 || d.hurried):
	default:
		bell := &e.host.Bells().Keeper
		bell.Arm()
		d.keeperArmed = true
		e.announceSleepLocked()
		e.progressLocked(nil)
		if e.canMoveLocked() {
			bell.Wake()
		}
	}
}

// announceSleepLocked asks to be woken for the events that come without a frame.
// The caller has armed a bell, and makes progress afterwards.
func (e *Engine) announceSleepLocked() {
	if e.closing.left {
		return
	}
	for _, p := range e.output.backlog {
		p.wantRoom()
	}
	for p := range e.mover.senders.all {
		p.wantRoom()
	}
	for s := range e.duty.collectives.all {
		if s.flag.Word != nil {
			s.flag.Sleepers.Add(e.host)
		}
	}
	if e.network != nil {
		e.network.endRest()
	}
}

func (p *peer) wantRoom() {
	if p.neighbor != nil {
		p.neighbor.Out.WantRoom()
	}
}

// tickLocked decides, if a tick is due, whether to go on ticking. It returns the
// time until the next one, or 0 if there is none.
func (e *Engine) tickLocked() time.Duration {
	d, tick, now := &e.duty, e.config.Timing.Tick, e.now()
	if elapsed := now - d.lastTick; elapsed >= tick {
		d.hurried = d.waits >= hurriedWaits*int(elapsed/tick) && e.needsKeepingLocked()
		d.ticking = d.startedLately || d.hurried
		d.startedLately, d.waits, d.lastTick = false, 0, now
	}
	if !d.ticking {
		return 0
	}
	return d.lastTick + tick - now
}

func (e *Engine) keep() {
	d, bell := &e.duty, &e.host.Bells().Keeper
	e.mu.Lock()
	defer e.mu.Unlock()
	for !e.closing.left {
		timeout := e.tickLocked()
		d.wokeSleeper = false
		if d.outside == 0 && e.moveLocked() {
			e.pollLocked()
			e.letWokenRunLocked()
			continue
		}

		var ticket shm.Ticket
		d.keeperArmed = d.outside == 0 && !d.hurried && e.needsKeepingLocked()
		if d.keeperArmed {
			ticket = bell.Arm()
			e.announceSleepLocked()
		} else {
			bell.Disarm()
			ticket = bell.Ticket()
		}
		e.progressLocked(nil)
		if d.napping {
			e.handOverLocked()
		}
		if d.outside == 0 && e.canMoveLocked() {
			continue
		}

		woke := d.wokeSleeper
		e.mu.Unlock()
		if woke {
			runtime.Gosched() // the woken call runs on this thread, at once
		}
		e.sleep(bell, ticket, timeout)
		e.mu.Lock()
	}
}

// letWokenRunLocked gives this thread to a call that was just woken, if there is one.
func (e *Engine) letWokenRunLocked() {
	if e.duty.wokeSleeper {
		e.mu.Unlock()
		runtime.Gosched()
		e.mu.Lock()
	}
}

// sleep waits on a bell until it is rung or, if timeout is not 0, for that long.
func (e *Engine) sleep(bell *shm.Doorbell, ticket shm.Ticket, timeout time.Duration) {
	bell.Wait(ticket, timeout)
	if timeout == 0 && !e.config.Timing.Recheck {
		// The lowest bit of a ticket says only whether the bell is armed.
		for now := bell.Ticket(); now|1 == ticket|1; now = bell.Ticket() {
			bell.Wait(now, 0)
		}
	}
}
