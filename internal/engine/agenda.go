package engine

import (
	"context"
	"errors"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// An Agenda is a group's errands, in the order of their calls. They run one at a time,
// and a blocking collective waits until there are none. Whoever comes first takes an errand:
//
//   - The runner, a goroutine that lasts until the agenda is empty.
//   - A call that waits for it, or for a later one. But an algorithm cannot stop in the
//     middle, so unless the errand is Early, that call's context must outlive the job.
//
// Waking a thread for the runner costs as much as a middling collective. So an Early errand
// that is alone gets none. And if the program last waited as soon as it had started, it is
// expected to again, and the runner comes only after a tick.
type Agenda struct {
	group   *Group
	errands list[Errand]
	spare   *request // still set up for an errand
	// outer is set once the errand that this agenda was for is over, and takes its calls.
	outer *Agenda
	// ctx is nil in a group's own. In another it is that errand's, marked by Within.
	ctx context.Context
	// owner is that errand, and goroutine the number of the one that runs it.
	owner     *Errand
	goroutine string

	// failures is used only in the world's, and is for all of the rank's errands.
	failures list[errandFailure]
	broken   bool // a failure has broken the group, and those of later errands only follow from it

	taken     bool          // a goroutine is running the first errand
	summoned  bool          // the runner exists
	advanced  chan struct{} // closed when the first errand's turn ends; nil if nobody waits
	followers list[follower]

	patient  bool          // the program computes before it waits
	addedAt  time.Duration // of the first errand that needs running since the last wait, or 0
	testedAt time.Duration // when an Early errand was first found not ready, or 0
	timer    *time.Timer   // made on first use
	timing   bool          // it is set
}

// Agenda is the group's own. The lock may be held or not.
func (g *Group) Agenda() *Agenda { return &g.agenda }

// Inner returns an agenda for the calls that x makes while it has the turn.
// Ctx is from Within. X must Retire it.
func (x *Errand) Inner(ctx context.Context) *Agenda {
	inner := &Agenda{group: x.agenda.group, ctx: ctx, owner: x, goroutine: Goroutine()}
	inner.group.engine.mu.Lock()
	defer inner.group.engine.mu.Unlock()
	x.inner = inner
	return inner
}

// Retire waits for a's errands, and sends later calls to outer. Err is the errand's
// result, after which those others may be waiting in vain. It returns the result to report.
func (a *Agenda) Retire(outer *Agenda, err error) error {
	e := a.group.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if cause := a.group.err; cause != nil && errors.Is(err, context.Canceled) { // that may be what ended its context
		err = fault.New(cause, "%v", cause).Also(err).Blaming(fault.Blamed(cause))
	}
	a.group.breakUnlessAgreedLocked(err)
	if err != nil { // it stands for the failures of a's errands
		a.broken = true
		e.dropFailuresLocked(func(f *errandFailure) bool { return f.agenda == a })
		a.owner.setFailureLocked(a.owner.failureOfLocked(err)) // the world may close before its turn ends
	}
	_ = a.awaitLocked(context.Background(), nil) // the context cannot end
	a.outer, a.owner.inner = outer, nil
	return err
}

// isClear reports whether a call need not look further. A nil agenda is that of an errand's own call.
func (a *Agenda) isClear() bool { return a == nil || a.errands.empty() && a.outer == nil }

// current is the agenda that takes a's calls.
func (a *Agenda) current() *Agenda {
	for a.outer != nil {
		a = a.outer
	}
	return a
}

// Add gives x the next turn.
func (a *Agenda) Add(x *Errand) Handle {
	g := a.group
	e := g.engine
	e.mu.Lock()
	a = a.current()
	if !x.Begun && a.errands.empty() && g.history.running() != nil {
		_ = g.refuseCallLocked() // x will meet the error
	}
	r := a.spare
	if r == nil {
		r = e.newRequestLocked(g)
		r.state, r.want, r.status = holding, pattern{NoRank, AnyTag}, noMessage
	}
	a.spare, r.errand, r.check, x.agenda, x.request = nil, x, x.Guard.check, a, r
	a.errands.push(&x.node, x)
	a.testedAt = 0
	e.duty.errands++
	if x.CutShort != nil {
		x.setFailureLocked(x.CutShort)
	}
	if g.err != nil {
		a.summonLocked()
	} else if x.Early == nil {
		a.arrangeLocked()
		if a.addedAt == 0 {
			a.addedAt = e.now()
		}
	}
	generation := r.generation
	e.mu.Unlock()
	return Handle{g, r, generation, Origin{Peer: NoRank}}
}

// needsRunning reports whether peers may be waiting for an errand that nobody is about to run.
func (a *Agenda) needsRunning() bool {
	return !a.errands.empty() && a.errands.last.item.Early == nil && !a.taken && !a.summoned
}

// arrangeLocked makes sure that the errands will run even if no call waits for them.
func (a *Agenda) arrangeLocked() {
	switch {
	case !a.needsRunning():
	case a.patient:
		a.summonLocked()
	case a.timer == nil:
		a.timer, a.timing = time.AfterFunc(a.group.engine.config.Timing.Tick, a.tick), true
	case !a.timing:
		a.timing = true
		a.timer.Reset(a.group.engine.config.Timing.Tick)
	}
}

// tick is the timer's function.
func (a *Agenda) tick() {
	e := a.group.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	a.timing = false
	if a.needsRunning() && e.now()-a.addedAt >= e.config.Timing.BurstGap {
		a.patient = true
	}
	a.arrangeLocked()
}

// summonLocked starts the runner, if there is anything for it.
func (a *Agenda) summonLocked() {
	if !a.errands.empty() && !a.summoned {
		a.summoned = true
		a.group.engine.duty.runners++
		go a.run()
	}
}

// run is the runner. If a call has taken an errand, that call arranges for the rest.
func (a *Agenda) run() {
	e := a.group.engine
	e.mu.Lock()
	defer func() {
		a.summoned = false
		e.duty.runners--
		if !a.taken { // the work has ended this goroutine
			a.summonLocked()
		}
		e.mu.Unlock()
	}()
	for !a.taken && !a.errands.empty() {
		a.runFirstLocked(context.Background())
	}
}

// noteWaitLocked learns the program's habit from a call that waits or tests.
func (a *Agenda) noteWaitLocked() {
	if e := a.group.engine; a.addedAt != 0 {
		a.patient, a.addedAt = e.now()-a.addedAt >= e.config.Timing.BurstGap, 0
	}
}

// awaitLocked waits until r, the request of one of a's errands, is done, or if r is nil
// until all are. An error leaves them pending. It lets go of the lock.
func (a *Agenda) awaitLocked(ctx context.Context, r *request) (err error) {
	a.noteWaitLocked()
	for err == nil && !a.errands.empty() && !r.isDone() {
		if a.taken || a.errands.first.item.Early == nil && !job.Outlives(ctx) {
			err = a.followLocked(ctx, r)
		} else if !a.runFirstLocked(ctx) {
			err = ctx.Err()
		}
	}
	a.leaveLocked()
	if r.isDone() || r == nil && a.errands.empty() {
		return nil
	}
	if r != nil {
		r.errand.watchLocked()
	} else {
		a.errands.last.item.watchLocked()
	}
	return err
}

// leaveLocked is for a call that may have taken errands, and takes no more.
func (a *Agenda) leaveLocked() {
	switch {
	case a.errands.empty():
	case a.advanced != nil || a.group.err != nil || !a.errands.first.item.request.sleepers.empty():
		a.summonLocked() // another call is counting on them
	default:
		a.arrangeLocked()
	}
}

// urgeLocked is for a call that wants an errand's result but cannot wait for it alone. It finishes
// an Early errand that is ready, for which it lets go of the lock, and has the runner do any other.
// Polling says that the call will be repeated, so that an Early errand need not have the runner yet.
func (a *Agenda) urgeLocked(polling bool) {
	a.noteWaitLocked()
	a.errands.last.item.watchLocked()
	e, early := a.group.engine, a.errands.first.item.Early
	ready := early != nil && !a.taken && early.Ready()
	for spins := a.group.Spins(); early != nil && !a.taken && !polling && !ready && spins > 0; spins-- {
		sys.Pause()
		ready = early.Ready()
	}
	if ready {
		a.runFirstLocked(context.Background())
	} else if early != nil && polling && a.errands.first == a.errands.last {
		now := e.now()
		if a.testedAt == 0 {
			a.testedAt = now
		}
		if now-a.testedAt < e.config.Timing.Stall { // after that only a wait finds out what is wrong
			return
		}
	}
	a.summonLocked()
}
