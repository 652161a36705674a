package engine

import (
	"context"
	"runtime"
	"time"

	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A call that must wait goes through these stages, and starts again whenever it
// has moved a piece of a large message. Timing says how long each lasts.
//
//	spin   PAUSE, looking at the lanes; skipped when ranks outnumber CPUs. A receive
//	       keeps the lock for the first microseconds, which is all that a prompt reply takes
//	yield  the same, but letting other threads have the CPU
//	nap    a short futex sleep, for one goroutine at a time
//	park   on a channel, leaving the lanes to the keeper
const (
	spinsPerRound  = 32
	spinRounds     = 12
	readsPerPoll   = 8
	promptSpins    = 64
	piecesPerClock = 8

	// leastYields keeps a call yielding past Timing.Yield while each yield goes round many ranks.
	leastYields = 16

	// maxOutside is how many goroutines may spin or nap; any more park at once.
	maxOutside = 2
)

// mayHoldLocked reports whether a receive from a member, or AnySource, may spin
// with the lock held: nothing else needs doing, and the message will come by a lane.
func (g *Group) mayHoldLocked(source int32) bool {
	e := g.engine
	d := &e.duty
	return d.spinRounds > 0 && d.outside == 0 && !d.keeperArmed && len(e.output.backlog) == 0 && !e.mover.hasWork() && !e.observed &&
		!e.host.HasNews() && (e.network == nil || len(e.output.bursts) == 0 && source != AnySource && g.members[source].remote == nil)
}

// awaitPromptLocked spins briefly for a posted receive, and reports whether it is done.
func (e *Engine) awaitPromptLocked(r *request) bool {
	if r.state != posted || !r.group.mayHoldLocked(r.want.source) {
		return false
	}
	e.duty.waits++
	wide := len(r.buf) > firstLineBody
	for spins := promptSpins; spins > 0; spins-- {
		for lanes := e.lanesLocked(); lanes != 0; lanes &= lanes - 1 {
			lane := e.laneAtLocked(lanes)
			in := &e.inboxes[lane]
			if wide {
				in.fetchSecondLine()
			}
			if in.lane.Ready() {
				e.drainLocked(in, r, false)
				if r.state != posted || e.mover.chunks > 0 {
					e.firstLane = lane + 1
					return r.state == done
				}
				spins -= promptSpins / 8 // a stream of other messages must not keep the lock
			}
		}
		sys.Pause()
	}
	return false
}

// A waiter is one call's wait. The caller loops on pauseLocked until its own
// condition holds; then it calls endLocked.
type waiter struct {
	waiting

	// What wakes it once it has parked. If none of these is set and it follows no
	// request through its sleeper, any alert does.
	request    *request
	flag       hostmem.Flag
	collective bool // whatever may end a collective

	// A curious waiter has one pause end with stalled set, after Timing.Stall.
	curious, stalled bool

	// A chained wait is one of several in a call, which hands over after the last.
	// Doing so in between would wake the keeper for work that the call is about to do.
	chained bool

	// A deferring waiter parks at once, since a runner may need its thread.
	deferring bool

	begun     bool
	rounds    int
	idleSince time.Duration
	sleeper   *sleeper
}

// waiting describes a wait for reports.
type waiting struct {
	group     *Group
	name      string // empty in a collective
	peer, tag int
	since     time.Duration
}

func (g *Group) waiter(name string, peer, tag int) waiter {
	return waiter{waiting: waiting{group: g, name: name, peer: peer, tag: tag}}
}

// pauseLocked lets go of the lock until something may have changed, then makes
// progress. Its error is the context's.
func (w *waiter) pauseLocked(ctx context.Context) error {
	e := w.group.engine
	d, timing := &e.duty, &e.config.Timing
	w.stalled = false
	if e.closing.left { // only an errand can be pending still, and the segment may be gone
		w.curious = false
		w.parkLocked(ctx, e.now())
		return ctx.Err()
	}
	if !w.begun {
		w.begun = true
		e.users.add()
		e.output.slots.Attend(e.host)
		e.endBurstsLocked()
		if e.config.Recorder != nil {
			w.since = e.now()
		}
	}
	pieces := e.mover.pieces
	if e.moveLocked() {
		if pieces != e.mover.pieces {
			w.rounds, w.idleSince = 0, 0
		}
		e.pollByCallLocked()
		e.progressLocked(nil) // all of it: a rouse for a frame behind a chunk is already spent
		if e.mover.pieces%piecesPerClock == 0 || pieces == e.mover.pieces {
			w.checkStall(e.now()) // the pieces may be another call's
		}
		return ctx.Err()
	}
	if w.rounds < d.spinRounds && d.outside < maxOutside && !w.deferring {
		w.spinLocked(false)
		return nil
	}

	now := e.now()
	if w.idleSince == 0 {
		w.idleSince = now
	}
	switch idle := now - w.idleSince; {
	case w.checkStall(now):
	case d.outside >= maxOutside || w.deferring:
		w.parkLocked(ctx, now)
	case w.yieldLocked(now, idle):
	case idle < timing.Nap && !d.napping:
		w.napLocked()
	default:
		w.parkLocked(ctx, now)
	}
	return ctx.Err()
}

// checkStall sets stalled if it is due, and returns it.
func (w *waiter) checkStall(now time.Duration) bool {
	if w.since == 0 {
		w.since = now
	}
	if w.curious && now-w.since >= w.group.engine.config.Timing.Stall {
		w.curious, w.stalled = false, true
	}
	return w.stalled
}

// lookLocked makes progress after a spell outside the lock.
func (w *waiter) lookLocked(sockets bool) {
	e := w.group.engine
	if sockets {
		e.pollByCallLocked()
	}
	e.progressLocked(w.request)
}

func (e *Engine) pollByCallLocked() {
	if e.network != nil {
		e.network.notePoll()
		e.pollSocketsLocked()
	}
}

// spinLocked is one round of spinning, and reports whether it ended in a yield.
func (w *waiter) spinLocked(yield bool) bool {
	e := w.group.engine
	w.rounds++
	var far *peer
	if w.peer >= 0 && w.group.members[w.peer].remote != nil {
		far = w.group.members[w.peer]
	}
	// Reading the one socket that matters saves asking epoll first. The pauses
	// between reads leave the socket's own lock free for the kernel to deliver.
	readOne := far != nil && e.duty.spinRounds > 0 && w.rounds%readsPerPoll != 0
	spins := spinsPerRound
	if far != nil && w.rounds == 1 || len(e.output.backlog) > 0 || e.mover.hasWork() && !e.mover.busy || e.duty.spinRounds == 0 {
		spins = 1 // what it waits for does not show in the lanes
	}
	seen := e.alerts.Load()
	e.stepOutLocked()
	changed := false
	for ; spins > 0 && !changed; spins-- {
		changed = e.hasArrivals() || w.flag.Raised() || e.alerts.Load() != seen
		if !changed {
			sys.Pause()
		}
	}
	yield = yield && !changed && !readOne
	if yield {
		e.yield()
	}
	e.stepIn()
	if readOne {
		e.network.notePoll()
		e.serveLinkLocked(far)
	}
	w.lookLocked(!readOne && (!changed || far != nil || w.peer < 0))
	return yield
}

// yieldLocked is a round of the yield stage. It reports false if that is over, or banned.
func (w *waiter) yieldLocked(now, idle time.Duration) bool {
	e := w.group.engine
	limit := e.config.Timing.Yield
	if limit == 0 {
		return false
	}
	if d := &e.duty; d.cpuReadAt == 0 || now-d.cpuReadAt >= hostmem.SlowYield {
		e.readCPULocked(now)
	}
	cpu := e.duty.cpu
	if !cpu.GiveAway(e.epoch+now) || idle >= limit && w.rounds >= leastYields {
		return false
	}
	if w.spinLocked(true) {
		cpu.Regained(e.epoch + e.now())
	}
	return true
}

// readCPULocked asks the kernel which CPU this is, which is too slow to do at every yield. It
// lifts the ban there if this process has run for a time slice since it last waited.
func (e *Engine) readCPULocked(now time.Duration) {
	d := &e.duty
	d.cpu, d.cpuReadAt = e.host.CPU(sys.CurrentCPU()), now
	if e.config.Goroutines {
		return
	}
	before := d.cpuTime
	d.cpuTime = sys.CPUTime()
	if d.cpuTime-before >= 2*hostmem.SlowYield { // up to one of them was before that wait
		d.cpu.LiftBan()
	}
}

func (e *Engine) yield() {
	if e.duty.fewThreads {
		runtime.Gosched()
	}
	if !e.config.Goroutines {
		sys.Yield()
	}
}

func (w *waiter) napLocked() {
	e := w.group.engine
	d, bell := &e.duty, &e.host.Bells().Nap
	w.listLocked()
	ticket := bell.Arm()
	// Look once more, now that whoever has news will ring.
	if w.flag.Word != nil {
		w.flag.Sleepers.Add(e.host)
	}
	alerts := d.alerts
	e.pollSocketsLocked()
	e.lastLookLocked()
	if alerts == d.alerts && !w.flag.Raised() && !e.canMoveLocked() {
		d.napping = true
		e.stepOutLocked()
		e.sleep(bell, ticket, e.config.Timing.NapLength)
		e.stepIn()
		d.napping = false
	}
	bell.Disarm()
	w.lookLocked(true)
}

func (w *waiter) parkLocked(ctx context.Context, now time.Duration) {
	e, s := w.group.engine, w.listLocked()
	var stall <-chan time.Time
	if w.curious {
		stall = s.startTimer(w.since + e.config.Timing.Stall - now)
	}
	s.park(w)
	e.duty.hurried = false
	e.handOverLocked()
	e.mu.Unlock()
	select {
	case <-s.woken:
	case <-ctx.Done():
	case <-stall:
	}
	e.mu.Lock()
	if stall != nil {
		s.timer.Stop()
	}
	s.unpark()
}

// endLocked finishes a wait, which need not have paused at all.
func (w *waiter) endLocked() {
	e := w.group.engine
	if w.sleeper != nil {
		w.dropSleeperLocked()
	}
	if !w.begun {
		return
	}
	if e.config.Recorder != nil {
		e.config.Recorder.Waited(w.worldPeer(), e.now()-w.since)
	}
	e.countWaitLocked()
	if !w.chained {
		e.handOverLocked()
	}
	e.users.done()
}

// stepOutLocked unlocks for a spin, a nap or a copy. The caller will look at the
// lanes afterwards, so the keeper need not be woken meanwhile.
func (e *Engine) stepOutLocked() {
	if e.duty.keeperArmed {
		e.duty.keeperArmed = false
		e.host.Bells().Keeper.Disarm()
	}
	e.duty.outside++
	e.mu.Unlock()
}

// stepIn undoes stepOutLocked, and returns with the lock held.
func (e *Engine) stepIn() {
	e.mu.Lock()
	e.duty.outside--
}
