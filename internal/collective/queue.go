package collective

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/guard"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/list"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A queue is a group's pending collectives, in the order of their calls. They run one at a time,
// and a blocking collective waits until there are none. Whoever comes first runs one:
//
//   - The worker, a goroutine that lasts until the queue is empty.
//   - A call that waits for it, or for a later one. But an algorithm cannot stop in the
//     middle, so unless it is Early, that call's context must outlive the job.
//
// Waking a thread for the worker costs as much as a middling collective. So an Early one that
// is alone gets none. And if the program last waited as soon as it had started, it is
// expected to again, and the worker comes only after a tick.
type queue struct {
	group *Group
	list  list.List[pending]

	// These are set in the queue for the calls inside a Start.
	owner     *pending
	ctx       context.Context // of its function
	goroutine string          // the number of the one that runs that
	outer     *queue          // that takes the calls once the function has returned
	failed    []engine.Handle // of the calls in it

	broken    bool          // a failure has broken the group, and later ones only follow from it
	running   bool          // a goroutine is running the first
	hasWorker bool          // the worker exists
	advanced  chan struct{} // closed when the first one's turn ends; nil if nobody waits
	followers list.List[follower]

	computes bool          // the program does before it waits
	addedAt  time.Duration // of the first that needs running since the last wait, or 0
	testedAt time.Duration // when an Early one was first found not ready, or 0
	timer    *time.Timer   // made on first use
	timing   bool          // it is set
}

// retire waits for the calls inside a Start, and sends later ones to outer. Err is the function's
// result, after which those calls may be waiting in vain. It returns the result to report.
func (q *queue) retire(outer *queue, err error) error {
	g := q.group
	g.engine.Lock()
	defer g.engine.Unlock()
	if cause := g.Err; cause != nil && errors.Is(err, context.Canceled) { // that may be what ended its context
		err = fault.New(cause, "%v", cause).Also(err).Blaming(fault.Blamed(cause))
	}
	if g.breakUnlessAgreedLocked(err); err != nil { // it stands for the failures of those calls
		q.broken = true
		for _, h := range q.failed {
			if r := h.RequestLocked(); r != nil {
				r.FileLocked(nil)
			}
		}
		q.owner.fileLocked(q.owner.unreportedLocked(err)) // the world may close before its turn ends
	}
	_ = q.awaitLocked(context.Background(), nil) // the context cannot end
	q.outer, q.owner.inner = outer, nil
	return err
}

// isClear reports whether a call need not look further. A nil queue is that of a pending collective's own call.
func (q *queue) isClear() bool { return q == nil || q.current().list.Empty() }

// current is the queue that takes q's calls.
func (q *queue) current() *queue {
	for q.outer != nil {
		q = q.outer
	}
	return q
}

// add gives p the next turn. The guard may be nil.
func (q *queue) add(p *pending, guard *guard.Guard) engine.Handle {
	g := q.group
	g.engine.Lock()
	defer g.engine.Unlock()
	if q = q.current(); !p.begun && q.list.Empty() && g.history.running() != nil {
		_ = g.refuseCallLocked() // p will meet the error
	}
	p.extra.Op = p
	p.queue, p.request, q.testedAt = q, g.StartOpLocked(&p.extra), 0
	if q.list.Push(&p.node, p); p.cutShort != nil {
		p.fileLocked(p.cutShort)
	}
	if g.Err != nil {
		q.startWorkerLocked()
	} else if p.early == nil {
		if q.arrangeLocked(); q.addedAt == 0 {
			q.addedAt = g.engine.Now()
		}
	}
	return p.request.HandleLocked(engine.OriginOf(engine.NoRank, 0), guard)
}

// needsRunning reports whether peers may be waiting for a collective that nobody is about to run.
func (q *queue) needsRunning() bool {
	return !q.list.Empty() && q.list.Last().early == nil && !q.running && !q.hasWorker
}

// arrangeLocked makes sure that the collectives will run even if no call waits for them.
func (q *queue) arrangeLocked() {
	switch tick := q.group.engine.Config.Timing.Tick; {
	case !q.needsRunning():
	case q.computes:
		q.startWorkerLocked()
	case q.timer == nil:
		q.timer, q.timing = time.AfterFunc(tick, q.tick), true
	case !q.timing:
		q.timing = true
		q.timer.Reset(tick)
	}
}

func (q *queue) tick() {
	e := q.group.engine
	e.Lock()
	defer e.Unlock()
	q.timing = false
	if q.needsRunning() && e.Now()-q.addedAt >= e.Config.Timing.BurstGap {
		q.computes = true
	}
	q.arrangeLocked()
}

func (q *queue) startWorkerLocked() {
	if !q.list.Empty() && !q.hasWorker {
		q.hasWorker = true
		go q.work()
	}
}

// work is the worker. If a call is running the first collective, that call arranges for the rest.
func (q *queue) work() {
	e := q.group.engine
	e.Lock()
	defer func() {
		if q.hasWorker = false; !q.running { // the program's code has ended this goroutine
			q.startWorkerLocked()
		}
		e.Unlock()
	}()
	for !q.running && !q.list.Empty() {
		q.runFirstLocked(context.Background())
	}
}

// noteWaitLocked is for a call that waits or tests.
func (q *queue) noteWaitLocked() {
	if e := q.group.engine; q.addedAt != 0 {
		q.computes, q.addedAt = e.Now()-q.addedAt >= e.Config.Timing.BurstGap, 0
	}
}

// awaitLocked waits until p, one of q's, is done, or if p is nil until all are.
// An error leaves them pending. It lets go of the lock.
func (q *queue) awaitLocked(ctx context.Context, p *pending) (err error) {
	var r *engine.Request
	if p != nil {
		r = p.request
	}
	over := func() bool { return q.list.Empty() || r != nil && r.Done() }
	for q.noteWaitLocked(); err == nil && !over(); {
		if q.running || q.list.First().early == nil && !job.Outlives(ctx) {
			err = q.followLocked(ctx, p)
		} else if !q.runFirstLocked(ctx) {
			err = ctx.Err()
		}
	}
	switch { // this call runs no more of them
	case q.list.Empty():
	case q.advanced != nil || q.group.Err != nil || q.list.First().request.Event().Followed():
		q.startWorkerLocked() // another call is counting on them
	default:
		q.arrangeLocked()
	}
	if over() {
		return nil
	}
	cmp.Or(p, q.list.Last()).watchLocked()
	return err
}

// urgeLocked is for a call that wants a result but cannot wait for it alone. It finishes an Early
// collective that is ready, for which it lets go of the lock, and has the worker do any other.
// Polling says that the call will be repeated, so that an Early one need not have the worker yet.
func (q *queue) urgeLocked(polling bool) {
	q.noteWaitLocked()
	q.list.Last().watchLocked()
	e, early := q.group.engine, q.list.First().early
	ready := early != nil && !q.running && early.ready()
	for spins := e.Spins(); early != nil && !q.running && !polling && !ready && spins > 0; spins-- {
		sys.Pause()
		ready = early.ready()
	}
	if ready {
		q.runFirstLocked(context.Background())
	} else if early != nil && polling && q.list.First() == q.list.Last() {
		now := e.Now()
		if q.testedAt = cmp.Or(q.testedAt, now); now-q.testedAt < e.Config.Timing.Stall { // after that only a wait finds out what is wrong
			return
		}
	}
	q.startWorkerLocked()
}

// contextLocked returns that of q's collectives, which ends when the group is closed or broken.
func (q *queue) contextLocked() context.Context {
	g := q.group
	if q.ctx != nil {
		return q.ctx
	}
	if g.ctx == nil {
		if g.ctx, g.cancel = context.WithCancelCause(context.Background()); g.Err != nil {
			g.cancel(g.Err)
		}
	}
	return g.ctx
}
