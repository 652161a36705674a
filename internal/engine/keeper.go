package engine

import (
	"math"
	"runtime"
	"time"

	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/shm"
)

// The keeper is the goroutine that makes progress when no call does: while
// calls are parked, while started requests are pending, and when a peer
// rouses it. Its bell is armed only in the first two cases, so a message to a
// rank that is merely computing costs the sender no system call.
//
// Arming the bell is waste if a call is about to wait anyway. So for as long as
// requests keep starting, or waits follow each other closely, a timer ticks
// instead, and arms the bell when it finds that they have stopped. The keeper
// sleeps through all that: each time that it entered its system call again, the
// runtime's monitor would wake some fifty times.
//
// A receive that can only take an eager message holds nobody up, since that
// message waits in the lane. While only those are pending, ticks are lazy.

// duty is the state that decides who looks at the lanes.
type duty struct {
	outside     int  // goroutines that are spinning, napping or copying
	napping     bool // one of those
	parked      int
	pending     int // started requests that are not done
	bulky       int // those of them that a peer may be waiting on
	errands     int // on all agendas; they see to their own progress
	runners     int // goroutines that are running them
	exposures   int // groups whose members may access this rank
	keeperArmed bool
	alerts      uint32 // counts them, under the lock
	wokeSleeper bool
	lookedEarly bool // the last receive in place had to wait

	timer   *time.Timer
	ticking bool // it is set
	brisk   bool // for Timing.Tick, and not Timing.LazyTick
	hurried bool // and the keeper's bell stays unarmed even for parked calls
	// Since the last tick.
	started, startedBulky bool
	waits                 int
	lastTick              time.Duration

	listed, spare         list[sleeper]
	collectives, anything list[sleeper] // parked in a collective; parked for any alert

	cpu                hostmem.CPU   // that this rank last found itself on
	cpuTime, cpuReadAt time.Duration // this process's, and when both were read

	// These never change.
	spinRounds int
	fewThreads bool // spinning would hold up other goroutines
}

// hurriedWaits in one tick show that another will come before long.
const hurriedWaits = 16

func (d *duty) init(config *Config, tick func()) {
	d.timer = time.AfterFunc(math.MaxInt64, tick)
	d.fewThreads = config.Goroutines || runtime.GOMAXPROCS(0) == 1
	if !config.Crowded {
		d.spinRounds = spinRounds
	}
}

// forget is for a request that has just become done.
func (d *duty) forget(r *request) {
	if r.started {
		d.pending--
	}
	if r.bulky {
		d.bulky--
	}
}

// Spins is how often a collective should look at a board before it asks the engine to wait.
func (g *Group) Spins() int { return g.engine.duty.spinRounds * spinsPerRound / 4 }

// startTickingLocked makes sure that the lanes are looked at again, and if brisk, soon.
func (e *Engine) startTickingLocked(brisk bool) {
	d := &e.duty
	d.started, d.startedBulky = true, d.startedBulky || brisk
	if !d.ticking || brisk && !d.brisk {
		e.setTimerLocked(brisk)
	}
}

func (e *Engine) setTimerLocked(brisk bool) {
	d, timing := &e.duty, &e.config.Timing
	d.ticking, d.brisk = true, brisk
	switch {
	case e.closing.left:
	case brisk:
		d.timer.Reset(timing.Tick)
	default:
		d.timer.Reset(max(timing.LazyTick, timing.Tick))
	}
}

// countWaitLocked has a tick judge, now and then, whether waits are hurried.
func (e *Engine) countWaitLocked() {
	d := &e.duty
	d.waits++
	if d.parked > 0 && d.waits >= 4*hurriedWaits {
		e.startTickingLocked(true)
	}
}

// needsKeepingLocked reports whether anything depends on the lanes being looked at.
func (e *Engine) needsKeepingLocked() bool { return e.duty.pending > 0 || e.needsKeepingSoonLocked() }

// needsKeepingSoonLocked reports whether a call, here or on a peer, may be waiting for that.
func (e *Engine) needsKeepingSoonLocked() bool {
	return e.duty.parked > 0 || e.duty.bulky > 0 || len(e.output.backlog) > 0 || e.mover.hasWork() || len(e.news.relays) > 0
}

// handOverLocked makes sure that somebody will do what is left to do. A
// goroutine that has been outside calls it before it parks or returns.
func (e *Engine) handOverLocked() {
	d := &e.duty
	switch {
	case e.closing.left:
	case d.napping:
		// Its bell is armed, but not for what has come up since it lay down.
		e.lastLookLocked()
		if e.canMoveLocked() {
			e.alertLocked()
		}
	case d.outside > 0 || !e.needsKeepingLocked():
	case d.ticking && (d.parked == 0 || d.hurried):
		if !d.brisk && e.needsKeepingSoonLocked() {
			e.setTimerLocked(true)
		}
	default:
		bell := &e.host.Bells().Keeper
		bell.Arm()
		d.keeperArmed = true
		e.lastLookLocked()
		if e.canMoveLocked() {
			bell.Wake()
		}
	}
}

// lastLookLocked is the progress that follows the arming of a bell. If that leaves
// something new to send, it goes round again to ask for room. It does so even if
// there is room now, since another rank may fill a shared lane.
func (e *Engine) lastLookLocked() {
	for again := !e.closing.left; again; again = e.output.newcomer {
		e.output.newcomer = false
		e.announceSleepLocked()
		e.progressLocked(nil)
	}
}

// announceSleepLocked asks to be woken for the events that come without a frame.
func (e *Engine) announceSleepLocked() {
	e.wantRoomLocked()
	for s := range e.duty.collectives.all {
		if s.flag.Word != nil {
			s.flag.Sleepers.Add(e.host)
		}
	}
	if e.network != nil {
		e.network.endRest()
	}
}

// wantRoomLocked has the neighbors for which something is waiting drain their lanes.
func (e *Engine) wantRoomLocked() {
	for _, p := range e.output.backlog {
		p.wantRoom()
	}
	for p := range e.mover.senders.all {
		p.wantRoom()
	}
}

func (p *peer) wantRoom() {
	if p.neighbor != nil {
		p.neighbor.Out.WantRoom()
	}
}

// tick is the timer's function.
func (e *Engine) tick() {
	d, period := &e.duty, e.config.Timing.Tick
	if !e.mu.TryLock() { // waiting for the lock would cost its holder a system call
		d.timer.Reset(period)
		return
	}
	defer e.mu.Unlock()
	if e.closing.left {
		return
	}
	e.sendAcksLocked()
	if d.outside == 0 {
		e.progressLocked(nil)
		if e.canMoveLocked() {
			e.host.Bells().Keeper.Wake()
		} else {
			e.wantRoomLocked() // ticks may go on for ever, and a neighbor compute
		}
	}
	now, soon := e.now(), e.needsKeepingSoonLocked()
	d.hurried = soon && d.waits >= hurriedWaits*max(int((now-d.lastTick)/period), 1)
	wasBrisk := d.brisk
	d.ticking, d.brisk = false, false
	if d.started || d.hurried {
		e.setTimerLocked(soon || d.startedBulky)
	}
	d.started, d.startedBulky, d.waits, d.lastTick = false, false, 0, now
	if e.network != nil {
		e.network.tick(wasBrisk && !d.brisk)
	}
	e.handOverLocked()
}

func (e *Engine) keep() {
	d, bell := &e.duty, &e.host.Bells().Keeper
	e.mu.Lock()
	defer e.mu.Unlock()
	for !e.closing.left {
		d.wokeSleeper = false
		if d.outside == 0 && e.moveLocked() {
			e.pollLocked()
			e.letWokenRunLocked()
			continue
		}

		var ticket shm.Ticket
		d.keeperArmed = d.outside == 0 && !d.hurried && (e.needsKeepingSoonLocked() || d.pending > 0 && !d.ticking)
		if d.keeperArmed {
			ticket = bell.Arm()
			e.lastLookLocked()
		} else {
			bell.Disarm()
			ticket = bell.Ticket()
			e.progressLocked(nil)
		}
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
		e.sleep(bell, ticket, 0)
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
