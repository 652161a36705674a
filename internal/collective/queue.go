package collective

import (
	"cmp"
	"context"

	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/guard"
	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/list"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// A queue is a group's pending collectives, in the order of their calls. They begin in that order,
// and a blocking collective waits until there are none.
//
// Up to board.Channels with consecutive numbers run at once. A small one runs on the channel that its number
// gives, which has its own tag and its own board. Any other needs the communicator's, so those take turns.
type queue struct {
	group *Group
	list  list.List[pending]
	next  *pending // the first that has not begun

	// These are set in the queue for the calls inside a Start.
	owner  *pending
	ctx    context.Context // of its function
	outer  *queue          // that takes the calls once the function has returned
	failed []engine.Handle // of the calls in it

	broken bool // a failure has broken the group, and later ones only follow from it
}

// isClear reports whether a blocking call may begin.
func (q *queue) isClear() bool { return q.current().list.Empty() }

// current is the queue that takes q's calls.
func (q *queue) current() *queue {
	for q.outer != nil {
		q = q.outer
	}
	return q
}

// addLocked gives p the next turn. The guard may be nil.
func (q *queue) addLocked(p *pending, guard *guard.Guard) engine.Handle {
	q = q.current()
	p.queue, p.request = q, q.group.StartOpLocked(&p.extra)
	if q.list.Push(&p.node, p); p.cutShort != nil {
		p.fileLocked(p.cutShort)
	}
	h := p.request.HandleLocked(engine.OriginOf(engine.NoRank, 0), guard)
	if q.next == nil {
		q.next = p
		q.advanceLocked()
	}
	return h
}

// advanceLocked begins the collectives whose turn has come.
func (q *queue) advanceLocked() {
	for p := q.next; p != nil && q.mayBegin(p); p = q.next {
		if p == q.list.First() && p.comm.context.isRunning() {
			_ = q.group.refuseCallLocked() // p will meet the error
		}
		if q.next = p.node.Next(); p.series != nil && q.group.Err == nil {
			q.group.engine.SuspendLocked(&p.series.op)
		} else if err := p.beginLocked(); err != nil {
			q.finishLocked(p, err)
		}
	}
}

// mayBegin has a series run alone, and so a call with a mistake, which would fail those before it.
func (q *queue) mayBegin(p *pending) bool {
	switch first := q.list.First(); {
	case p == first:
		return true
	case p.series != nil || first.series != nil || p.mistake != nil || first.mistake != nil:
		return false
	default:
		return q.group.history.seq+1-first.context.seq < board.Channels && (p.small || p.comm.context.runner == nil)
	}
}

// behindName stands for the name of a blocking collective that waits for the pending ones.
const behindName = "a collective"

// drainLocked waits until q is empty. An error leaves its collectives pending. It lets go of the lock.
func (q *queue) drainLocked(ctx context.Context) (err error) {
	for err == nil && !q.list.Empty() {
		err = q.awaitLocked(ctx, q.list.Last(), behindName)
	}
	return err
}

// awaitLocked waits until p is done, in a call of that name. An error leaves it pending.
func (q *queue) awaitLocked(ctx context.Context, p *pending, name string) error {
	g, e, event, ends := q.group, q.group.engine, p.request.Event(), p.ends
	isDone := func() bool { return p.ends != ends }
	for !isDone() && q.list.First().series != nil && job.Outlives(ctx) && e.TakeLocked(&q.list.First().series.op) {
		q.list.First().series.runLocked()
	}
	if isDone() {
		return nil
	}
	err := q.checkOutside(ctx)
	if err == nil {
		place := progress.Place{Group: g.Messages(), Name: name, For: p.Name(), Peer: engine.NoRank, Tag: engine.AnyTag, Queued: true}
		if name == behindName {
			place.For = q.list.First().Name()
		}
		cond := progress.Cond{
			Holds: func() bool {
				if isDone() || err != nil {
					return true
				}
				q.aim(&place)
				return false
			},
			Follow: func(s *progress.Set) bool {
				s.Add(event, 0)
				return place.Passive
			},
		}
		if q.running() != nil {
			cond.Stalled = func() {
				var child bool
				if child, err = q.checkGoroutineLocked(); child {
					place.Queued, place.Peer = false, g.Rank()
				}
			}
		}
		q.aim(&place)
		g.watchers++
		err = cmp.Or(e.WaitLocked(ctx, &place, &cond), err)
		g.watchers--
		g.releaseIfIdleLocked()
	}
	if isDone() {
		return nil
	}
	p.watchLocked()
	return err
}

// aim has a call that waits for q's collectives watch what the first of them waits for.
func (q *queue) aim(place *progress.Place) {
	first := q.list.First()
	if place.Passive = first.series != nil; !place.Passive {
		op := &first.context.runner.op
		place.Peer, place.Link, place.Flag = op.Peer, op.Link, op.Flag
	}
}

// contextLocked returns that of the functions in q, which ends when the group is closed or broken.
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
