package progress

import (
	"context"
	"runtime"
	"time"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/sys"
)

const (
	spinsPerRound = 16
	spinRounds    = 24

	// maxAwake is how many calls may spin, yield or nap. Any more park at once.
	maxAwake = 2
	// A call yields past Timing.Yield while the time goes to other ranks, since ranks that have slept come back
	// unevenly spread over the CPUs. But while it is awake the others cannot spin, so longestYield bounds that.
	leastYields, mostYields = 16, 2048
	longestYield            = 20 * time.Millisecond
	// busyPasses that all find work are followed by a look at the context and the clock.
	busyPasses = 16
	// readsPerPoll is how often a call reads its own link for each time that it asks about them all.
	readsPerPoll = 8
)

// A Cond is what a call waits for. Its functions run under the lock. It is apart from
// the Place, which is copied to the heap, so that they can stay on the caller's stack.
type Cond struct {
	Holds func() bool
	// Follow, if not nil, adds the events after which Holds may be true. It is called
	// before the call first sleeps, and says whether to wake it for Stalled.
	Follow func(*Set) (stalls bool)
	// Stalled, if not nil, is called once the wait has lasted Timing.Stall.
	Stalled func()
}

// A Place is the rest of what is known of a wait.
type Place struct {
	// For reports.
	Group     any
	Name, For string
	Peer, Tag int
	Call      *frame.Signature // of the collective that waits, which then has no Name
	Queued    bool             // it waits only for this rank's own pending collectives

	Link    *link.Link   // that the awaited frame will come by, if that is known
	Flag    hostmem.Flag // on a board; it needs Broad
	Set     *Set         // to follow in place of the one given to Cond.Follow
	Broad   bool         // any BroadcastLocked may make the condition hold
	Passive bool         // another goroutine does the work, and may need this thread
}

// A wait is the state of one WaitLocked.
type wait struct {
	rounds, busy     int
	since, idleSince time.Duration // 0 until the clock has been read
	stalled          bool
	sleeper          *sleeper
}

// WaitLocked makes progress until c holds, or returns the context's error. After a pass that
// finds no work it pauses, without the lock. The longer it has been idle, the deeper the pause:
//
//	spin   PAUSE, watching the lanes; skipped when the ranks that are awake outnumber the CPUs
//	yield  the same, but letting other threads have the CPU
//	nap    a short sleep on a futex, for one call at a time
//	park   on a channel, leaving the lanes to the progress goroutine
func (l *Loop) WaitLocked(ctx context.Context, p *Place, c *Cond) (err error) {
	var w wait
	if l.config.OnWaited != nil {
		w.since = l.Now()
	}
	l.awake++
	l.RetainLocked()
	l.Network.EndBursts()
	for err == nil {
		moved := l.poll(false)
		if !moved && l.Network != nil {
			moved = l.pollSockets(p, &w)
		}
		if c.Holds() {
			break
		}
		if l.workLocked() {
			if moved, w.rounds, w.idleSince = true, 0, 0; c.Holds() {
				break
			}
		}
		switch {
		case moved && w.busy < busyPasses:
			w.busy++
		case !moved && w.rounds < l.spinRounds && l.mayStayAwake(p):
			l.spin(p, &w, false)
		default:
			if w.busy, err = 0, ctx.Err(); err == nil {
				l.pause(ctx, p, c, &w, moved)
			}
		}
	}
	l.awake--
	if w.sleeper != nil {
		l.dismiss(w.sleeper)
	}
	if l.config.OnWaited != nil {
		l.config.OnWaited(*p, l.Now()-w.since)
	}
	l.HandOverLocked()
	l.ReleaseLocked()
	return err
}

func (l *Loop) mayStayAwake(p *Place) bool { return l.awake <= maxAwake && !p.Passive && !l.stopped }

// pause is every stage that needs the clock. Busy says that there is work, so it only lets other calls in.
func (l *Loop) pause(ctx context.Context, p *Place, c *Cond, w *wait, busy bool) {
	timing, now := &l.config.Timing, l.Now()
	l.checkCrowding()
	if w.since == 0 {
		w.since = now
	}
	if w.idleSince == 0 {
		w.idleSince = now
	}
	switch idle := now - w.idleSince; {
	case c.Stalled != nil && !w.stalled && now-w.since >= timing.Stall && !l.stopped:
		w.stalled = true
		c.Stalled()
	case busy:
		l.Unlock()
		l.Lock()
	case !l.mayStayAwake(p):
		l.park(ctx, l.sleeperOf(p, c, w), w)
	case timing.Yield > 0 && l.mayYield(now) && (idle < timing.Yield || w.rounds < leastYields || w.rounds < mostYields && idle < longestYield):
		l.spin(p, w, true)
	case idle < timing.Nap && l.napper == nil:
		l.nap(l.sleeperOf(p, c, w), c)
	default:
		l.park(ctx, l.sleeperOf(p, c, w), w)
	}
}

// readsOwnLink reports whether this round reads only the one socket that matters, which saves asking epoll first.
func (l *Loop) readsOwnLink(p *Place, w *wait) bool {
	return p.Link != nil && l.spinRounds > 0 && (w.rounds+1)%readsPerPoll != 0
}

func (l *Loop) pollSockets(p *Place, w *wait) bool {
	if l.stopped || w.rounds == 0 && w.idleSince == 0 && p.Link == nil && p.Peer >= 0 { // a neighbor may answer sooner than the kernel
		return false
	}
	l.sockets.notePoll()
	if l.Network.PushBursts(); l.readsOwnLink(p, w) {
		return p.Link.Serve()
	}
	return l.Network.Poll()
}

// spin is one round. It ends early if a frame comes or the flag is raised. Anything
// else that the call may be waiting for, such as room, it sees in its next pass.
func (l *Loop) spin(p *Place, w *wait, yield bool) {
	w.rounds++
	yield = yield && !l.readsOwnLink(p, w)
	host, spins := l.config.Host, min(l.spinRounds, spinsPerRound)
	l.disarm()
	l.Unlock()
	for range spins {
		if host.HasArrivals() || p.Flag.Raised() {
			yield = false
			break
		}
		sys.Pause()
	}
	if yield {
		l.Yield()
	}
	if l.Lock(); yield {
		l.yielding.cpu.Regained(l.epoch + l.Now())
	}
}

// Yield lets other threads, and perhaps goroutines, run. The lock must not be held.
func (l *Loop) Yield() {
	if l.fewThreads {
		runtime.Gosched()
	}
	if !l.config.Goroutines {
		sys.Yield()
	}
}

// yielding is what a rank knows of the CPU that it last found itself on; see hostmem.CPU.
type yielding struct {
	cpu             hostmem.CPU
	cpuTime, readAt time.Duration // this process's, and when both were read
}

// mayYield reports whether yielding is not banned on this CPU. Asking the kernel which that is
// costs too much to do each time. A process that has itself run for a time slice lifts the ban.
func (l *Loop) mayYield(now time.Duration) bool {
	y := &l.yielding
	if y.readAt == 0 || now-y.readAt >= hostmem.SlowYield {
		y.cpu, y.readAt = l.config.Host.CPU(sys.CurrentCPU()), now
		if before := y.cpuTime; !l.config.Goroutines {
			if y.cpuTime = sys.CPUTime(); y.cpuTime-before >= 2*hostmem.SlowYield { // up to one was before its last wait
				y.cpu.LiftBan()
			}
		}
	}
	return y.cpu.GiveAway(l.epoch + now)
}
