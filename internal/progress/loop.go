// Package progress decides which goroutine moves a rank's messages, and when it sleeps.
//
// A call that waits makes progress itself, in WaitLocked. When no call is awake, the
// timer or the progress goroutine does for the lanes, and the socket goroutine for the links.
//
// A Loop's mutex is the rank's one lock. Here and in the packages above, a method whose name ends in
// Locked needs it held. Only waiting, copying and stepping an Op let go of it in mid-call, and nothing sleeps with it.
package progress

import (
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/internal/hostmem"
	"github.com/shmcomm/shmcomm/internal/link"
	"github.com/shmcomm/shmcomm/internal/list"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// An Engine does the work that a Loop schedules.
type Engine interface {
	// PassLocked does a bounded amount of the work that needs no system call to find, and
	// reports whether there was any. With all it leaves none of that for a later pass.
	PassLocked(all bool) bool
	// CopyLocked copies one chunk without the lock, and reports whether there was one.
	CopyLocked() bool
	CanCopyLocked() bool
	// WantRoomLocked asks the neighbors that it waits to write to for room, and then a wake-up.
	WantRoomLocked()
	DueLocked() Urgency
}

// An Urgency is how soon the lanes must be looked at if no call does.
type Urgency uint8

const (
	Never Urgency = iota
	Later         // only small receives are pending, whose messages can wait in the lane
	Soon          // a peer may be waiting
)

// Timing says how long each stage of waiting lasts.
type Timing struct {
	Yield     time.Duration // a call yields until it has been idle this long
	Nap       time.Duration // and naps until this long
	NapLength time.Duration // of one nap; bounds how late a cancelled context is seen
	Stall     time.Duration // after this long it asks what has become of its peer
	Tick      time.Duration // the timer's period for Soon
	LazyTick  time.Duration // and for Later
	BurstGap  time.Duration // the longest pause between sends that share a write to a socket
	// Patience is how long a cancelled call waits for a peer that does nothing.
	Patience time.Duration
	// Recheck has the progress goroutine look round whenever its system call times out.
	// No wake-up depends on that: it only turns a lost one into a delay.
	Recheck bool
}

// DefaultTiming is what real jobs use.
var DefaultTiming = Timing{
	Yield:     time.Millisecond,
	Nap:       5 * time.Millisecond,
	NapLength: 2 * time.Millisecond,
	Stall:     20 * time.Millisecond,
	Tick:      2 * time.Millisecond,
	LazyTick:  20 * time.Millisecond,
	BurstGap:  25 * time.Microsecond,
	Patience:  250 * time.Millisecond,
	Recheck:   true,
}

// UntimedWaits is for tests. Calls park at once, and no timer looks on a parked
// call's behalf, so a lost wake-up is a hang. Even slow calls make bursts.
var UntimedWaits = Timing{Tick: DefaultTiming.Tick, BurstGap: time.Millisecond, Patience: DefaultTiming.Patience}

// Config never changes.
type Config struct {
	Engine     Engine
	Host       *hostmem.Host
	Timing     Timing
	Crowded    bool // ranks outnumber CPUs
	Goroutines bool // the ranks share one process
	// CPUs is how many the host's ranks have among them, if it is they alone that crowd it; or else 0.
	CPUs int

	OnWaited  func(Place, time.Duration) // under the lock, after each wait; may be nil
	OnRelease func()                     // under the lock, after the last Release
}

// A Loop is one rank's.
type Loop struct {
	sync.Mutex
	// Network is nil until a peer is on another host.
	Network *link.Network
	// Serving counts the windows that other hosts may access at any time.
	Serving int

	config     Config
	born       time.Time
	epoch      time.Duration // born, on the machine's monotonic clock
	spinRounds int           // 0 while the ranks that are awake outnumber the CPUs
	counted    bool          // among the host's ranks that are asleep
	fewThreads bool          // spinning would hold up other goroutines
	background sync.WaitGroup
	stopped    bool
	users      int

	// While any call is awake it sees to progress, and the progress goroutine need not.
	awake, parked int
	napper        *sleeper // one of those that are awake
	armed         bool     // the progress goroutine's doorbell is armed
	woke          bool     // a parked call has been woken, and not yet been let run

	asleep, spare  list.List[sleeper]
	broad, stalled list.List[sleeper] // see sleeper

	ops      list.List[Op] // that are suspended
	opsCount int

	timer          *time.Timer
	ticking, asked Urgency // what the timer is set for; the most that was asked of it since it last fired

	sockets  sockets
	yielding yielding
}

// Start starts the progress goroutine. The loop counts as a user of the segment until one more Release.
func (l *Loop) Start(config Config) {
	l.config, l.born, l.epoch, l.users = config, time.Now(), sys.Monotonic(), 1
	l.fewThreads = config.Goroutines || runtime.GOMAXPROCS(0) == 1
	if !config.Crowded {
		l.spinRounds = spinRounds
	}
	l.timer = time.AfterFunc(math.MaxInt64, l.tick)
	l.background.Go(l.run)
}

// StopLocked ends all progress. It waits, without the lock, for the goroutines to end.
func (l *Loop) StopLocked() {
	for l.stepOps() { // their groups are closed, so each ends
	}
	l.stopped, l.armed = true, false
	l.timer.Stop()
	l.config.Host.Bells().Progress.Wake()
	n := l.Network
	if n != nil {
		n.Stop()
	}
	l.Unlock()
	defer l.Lock()
	if l.background.Wait(); n != nil {
		n.Wait()
	}
}

// StoppedLocked reports whether the segment may be gone, or about to go.
func (l *Loop) StoppedLocked() bool { return l.stopped }

// RetainLocked is for whatever may touch the segment without the lock, so that it is not unmapped meanwhile.
func (l *Loop) RetainLocked() { l.users++ }

// ReleaseLocked undoes RetainLocked.
func (l *Loop) ReleaseLocked() {
	if l.users--; l.users == 0 {
		l.users = math.MinInt // so that it happens once
		l.config.OnRelease()
	}
}

// Now is a monotonic clock that is never zero. The lock may be held or not.
func (l *Loop) Now() time.Duration { return time.Since(l.born) + 1 }

// Spins is how often a collective should look at a board before it waits.
func (l *Loop) Spins() int {
	if l.config.Crowded {
		return 0
	}
	return spinRounds * spinsPerRound / 4
}

// CrowdedLocked is Config.Crowded or, if Config.CPUs is set, whether the ranks awake at a call's last pause outnumber those.
func (l *Loop) CrowdedLocked() bool { return l.spinRounds == 0 }

// countAsleep tells the other ranks whether this one needs a CPU. A wrong count costs only speed.
func (l *Loop) countAsleep(asleep bool) {
	if asleep == l.counted || l.config.CPUs == 0 {
		return
	}
	if l.counted = asleep; asleep {
		l.config.Host.AddAsleep(1)
	} else {
		l.config.Host.AddAsleep(-1)
	}
}

// checkCrowding is for a call that is awake.
func (l *Loop) checkCrowding() {
	if l.config.CPUs == 0 || l.stopped {
		return
	}
	l.countAsleep(false)
	if l.spinRounds = 0; l.config.Host.Awake() <= l.config.CPUs {
		l.spinRounds = spinRounds
	}
}

// PollLocked does all the work that is waiting, sockets included, but copies no chunk and steps no Op.
func (l *Loop) PollLocked() bool {
	if l.stopped {
		return false
	}
	served := l.Network != nil && l.Network.Poll()
	return l.poll(true) || served
}

// GlanceLocked is the progress of a call that does not wait. It may let go of the lock.
func (l *Loop) GlanceLocked() {
	if l.PollLocked(); l.workLocked() {
		l.poll(true)
	}
	l.HandOverLocked()
}

// poll is a pass of the engine, and a look at the flags that parked calls wait for.
func (l *Loop) poll(all bool) bool {
	if l.stopped {
		return false
	}
	if !l.broad.Empty() {
		l.checkFlags()
	}
	if l.Network != nil && all {
		l.Network.PushBursts()
	}
	return l.config.Engine.PassLocked(all)
}
