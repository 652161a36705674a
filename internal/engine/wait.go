package engine

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A call that must wait goes through these stages, and starts again whenever
// data moves in bulk. Spinning is skipped when ranks outnumber CPUs.
//
//	spin   PAUSE, watching the lanes
//	yield  the same, but offering the CPU to other threads
//	nap    a short futex sleep, for one goroutine at a time
//	park   on a channel, leaving the lanes to the keeper
const (
	spinsPerRound = 32
	spinRounds    = 12
	readsPerPoll  = 8
	yieldFor      = time.Millisecond
	napUntil      = 5 * time.Millisecond
	napLength     = 2 * time.Millisecond // bounds how late a cancelled context is seen

	// maxOutside is how many goroutines may spin or nap; any more park at once.
	maxOutside = 2

	// A parked call looks into why after firstStall, and then ever more rarely.
	firstStall = 20 * time.Millisecond
	lastStall  = time.Second
	busyStall  = 250 * time.Millisecond
)

// A waiter is one call's wait. The caller holds the lock, and loops on pause
// until its own condition holds; then it calls end.
type waiter struct {
	waiting

	// What ends the wait: a request being done, a word reaching a value, or, if
	// neither is set, perhaps any event.
	request *request
	watch

	overdue bool // the last pause ended because the wait has stalled

	begun     bool
	rounds    int
	bulk      uint32
	idleSince time.Duration
	nextStall time.Duration
	sleeper   *sleeper
}

// waiting describes a wait for reports.
type waiting struct {
	group     *Group
	name      string // empty in a collective
	peer, tag int
	since     time.Duration
}

// A watch is a word on a board, and the set of ranks that its writer wakes.
type watch struct {
	word   *atomic.Uint64
	target uint64
	wakes  *placeSet
}

func (w *watch) reached() bool { return w.word != nil && w.word.Load() >= w.target }

func (g *Group) waiter(name string, peer, tag int) waiter {
	return waiter{waiting: waiting{group: g, name: name, peer: peer, tag: tag}}
}

// pause lets go of the lock until something may have changed, then makes
// progress. Its error is the context's.
func (w *waiter) pause(ctx context.Context) error {
	e := w.group.engine
	w.overdue = false
	if !w.begun {
		w.begun, w.bulk = true, e.bulk
		e.users++
		if e.config.Recorder != nil {
			w.since = e.now()
		}
		if len(e.copies) > 0 {
			w.bulk--
		}
	}
	if w.bulk != e.bulk {
		w.bulk, w.rounds, w.idleSince = e.bulk, 0, 0
		w.noteBusyStall()
		e.leave()
		e.enter()
		w.look(true)
		return ctx.Err()
	}
	if w.rounds < e.spinRounds && e.outside < maxOutside {
		w.spin(false)
		return nil
	}

	now := e.now()
	if w.idleSince == 0 {
		w.idleSince = now
	}
	if w.since == 0 {
		w.since = now
	}
	switch idle := now - w.idleSince; {
	case e.outside >= maxOutside:
		w.park(ctx)
	case idle < yieldFor && now >= e.noYieldUntil:
		w.spin(true)
		e.judgeYield(now)
	case idle < napUntil && !e.napping:
		w.nap()
	default:
		w.park(ctx)
	}
	return ctx.Err()
}

// noteBusyStall is for a wait that never parks, because data keeps moving. The
// data may be another goroutine's, so this one may be stalled all the same.
func (w *waiter) noteBusyStall() {
	now := w.group.engine.now()
	if w.overdue = w.nextStall != 0 && now > w.nextStall; w.overdue || w.nextStall == 0 {
		w.nextStall = now + busyStall
	}
}

// look makes progress after a spell outside the lock.
func (w *waiter) look(sockets bool) {
	e := w.group.engine
	if sockets && e.network != nil && !e.closing.left {
		e.network.polledByCall = true
		e.pollSockets()
	}
	e.progress(w.request)
}

func (w *waiter) spin(yield bool) {
	e := w.group.engine
	w.rounds++
	var remote *peer
	if w.peer >= 0 && w.group.members[w.peer].link != nil {
		remote = w.group.members[w.peer]
	}
	// Reading the one socket that matters saves asking epoll first. Reading it
	// without a pause would keep its lock from the kernel's delivery.
	readOne := remote != nil && e.spinRounds > 0 && w.rounds%readsPerPoll != 0
	spins := spinsPerRound
	if remote != nil && w.rounds == 1 || len(e.backlog) > 0 || len(e.copies) > 0 || e.spinRounds == 0 {
		spins = 1 // what it waits for does not show in the lanes
	}
	seen := e.leave()
	changed := false
	for ; spins > 0 && !changed; spins-- {
		if changed = e.hasArrivals() || w.reached() || e.events.Load() != seen; !changed {
			sys.Pause()
		}
	}
	if yield && !changed && !readOne {
		e.yield()
	}
	e.enter()
	if readOne {
		e.network.polledByCall = true
		e.serveLink(remote)
	}
	w.look(!readOne && (!changed || remote != nil || w.peer < 0))
}

// yield needs no lock.
func (e *Engine) yield() {
	if e.fewThreads {
		runtime.Gosched()
	}
	if !e.config.Goroutines {
		sys.Yield()
	}
}

// A yield to a process that never waits loses a whole time slice, where a
// futex sleeper would have been woken ahead of it. So after a slow yield,
// waiters nap instead, for longer each time that it happens again.
const (
	slowYield   = time.Millisecond
	shortestBan = 4 * time.Millisecond
	longestBan  = 512 * time.Millisecond
)

func (e *Engine) judgeYield(began time.Duration) {
	now := e.now()
	if now-began < slowYield {
		return
	}
	if began-e.noYieldUntil < 2*shortestBan {
		e.yieldBan = min(max(4*e.yieldBan, shortestBan), longestBan)
	} else {
		e.yieldBan = 0
	}
	e.noYieldUntil = now + e.yieldBan
}

func (w *waiter) nap() {
	e := w.group.engine
	w.register()
	bell := &e.self.block.napBell
	ticket := bell.Arm()
	if !w.lookAgain() {
		e.napping = true
		e.leave()
		bell.Wait(ticket, napLength)
		e.enter()
		e.napping = false
	}
	bell.Disarm()
	w.look(true)
}

// lookAgain is the look between declaring sleep and sleeping. It reports
// whether anything happened that the caller should see first.
func (w *waiter) lookAgain() bool {
	e := w.group.engine
	if w.word != nil {
		w.wakes.add(e.self.place)
	}
	changes, bulk := e.changes, e.bulk
	e.announceSleep()
	e.poll()
	return changes != e.changes || bulk != e.bulk || w.reached()
}

func (w *waiter) park(ctx context.Context) {
	e, s := w.group.engine, w.register()
	s.park(w)
	if e.outside > 0 {
		// Whoever is outside may be napping, and must hear of what this call needs.
		e.announceSleep()
		e.progress(nil)
	}
	e.handOver()
	e.mu.Unlock()
	select {
	case <-s.woken:
	case <-ctx.Done():
	case <-s.stall.C:
		w.overdue = true
		s.interval = min(2*s.interval, lastStall)
		s.stall.Reset(s.interval)
	}
	e.mu.Lock()
	s.unpark()
	w.look(true)
}

// end finishes a wait, which need not have paused at all.
func (w *waiter) end() {
	if !w.begun {
		return
	}
	e := w.group.engine
	if w.sleeper != nil {
		w.unregister()
	}
	if e.config.Recorder != nil {
		e.config.Recorder.Waited(w.worldPeer(), e.now()-w.since)
	}
	e.handOver()
	e.dropUser()
}

// leave unlocks for a spin or a nap, during which the keeper need not be
// woken. It returns the value of events to compare with.
func (e *Engine) leave() uint32 {
	if e.keeperArmed {
		e.keeperArmed = false
		e.self.block.keeperBell.Disarm()
	}
	e.outside++
	seen := e.events.Load()
	e.mu.Unlock()
	return seen
}

func (e *Engine) enter() {
	e.mu.Lock()
	e.outside--
}
