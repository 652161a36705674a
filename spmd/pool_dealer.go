package spmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/datatype"
)

// A dealer hands out the tasks and collects their results. Its goroutine owns
// the fields until it ends.
type dealer[T, R any] struct {
	farm    *farm[T, R]
	tasks   []T
	results []Result[R]
	waiting queue
	deaths  map[int][]int // by task, the ranks that died with it

	// Each worker is idle, has a trip, or has gone.
	idle      []int
	trips     *trips[T, R]
	gone      map[int]error // why it died or quit
	cancelled map[int]error // why its context has ended, or why it can take no task
	someQuit  bool

	// interrupted settles, at its first call, whether the end of rank 0's context has
	// ended the call. So the workers all get that ending, or all get another.
	interrupted func() *ending

	// rethrow repeats a panic or Goexit of the program's on the dealer's goroutine,
	// where the caller could not have recovered it.
	rethrow func()
}

// dealAndWork is rank 0's part. It fills in results.
func (p *farm[T, R]) dealAndWork(tasks []T, results []Result[R]) (*ending, error) {
	d := &dealer[T, R]{
		farm: p, tasks: tasks, results: results, waiting: queue{end: len(tasks)},
		deaths: map[int][]int{}, gone: map[int]error{}, cancelled: map[int]error{},
		trips: newTrips[T, R](p.comm), interrupted: sync.OnceValue(p.interruptIfDone),
	}
	defer context.AfterFunc(p.ctx, func() { d.interrupted() })()
	for rank := range p.comm.Size() {
		d.idle = append(d.idle, rank)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		d.run()
	}()
	defer func() {
		<-done
		if cause := d.gone[0]; d.interrupted() == nil && cause != nil {
			d.abandon(cause)
		}
		p.comm.Close()
		for d.trips.count > 0 {
			d.trips.next()
		}
	}()
	end, err := p.work()
	<-done
	if d.rethrow != nil {
		d.rethrow()
	}
	if end := d.interrupted(); end != nil {
		return end, nil
	}
	return end, cmp.Or(context.Cause(p.messages), err)
}

func (d *dealer[T, R]) run() {
	returned := false
	defer func() {
		d.trips.disperse() // so that no worker waits to give its reply
		if !returned {
			d.unwound(recover())
		}
	}()
	if err := d.deal(); err != nil {
		d.interrupted() // which needs the communicator
		d.farm.giveUp(err)
		d.farm.comm.Close()
		for d.trips.count > 0 { // some may have a result already
			_ = d.collect() // the rest only fail because of err
		}
	}
	returned = true
}

// unwound is for a panic with this value or, for nil, a runtime.Goexit.
func (d *dealer[T, R]) unwound(value any) {
	d.rethrow = runtime.Goexit
	if value != nil {
		text := fmt.Sprintf("%v\n\n%s", value, debug.Stack())
		d.rethrow = func() { panic(text) }
	}
	d.gone[0] = unwindError(value)
	d.farm.giveUp(d.gone[0])
}

// deal keeps the workers supplied until the tasks run out or some rank is
// cancelled, and then sends the ending. It returns at once if rank 0 quits.
func (d *dealer[T, R]) deal() error {
	// A task's first victim would otherwise fail the ranks that are still in the opening collectives.
	if d.farm.hardy {
		if err := d.callRoll(); err != nil {
			return err
		}
	}
	for d.supply(); d.trips.count > 0; d.supply() {
		if err := d.collect(); err != nil || d.gone[0] != nil {
			return err
		}
	}
	if err := d.callRoll(); err != nil || d.interrupted() != nil {
		return err
	}
	return d.sendEnding(d.ending())
}

// callRoll learns which of the idle workers are still there, and which are cancelled.
func (d *dealer[T, R]) callRoll() error {
	for _, rank := range d.idle {
		d.trips.start(&trip[T, R]{rank: rank, index: noTask})
	}
	d.idle = nil
	for d.trips.count > 0 {
		if err := d.collect(); err != nil {
			return err
		}
	}
	slices.Sort(d.idle)
	return nil
}

// supply gives waiting tasks to idle workers, in the order that those became idle.
func (d *dealer[T, R]) supply() {
	p := d.farm
	for !d.waiting.empty() && len(d.cancelled) == 0 && p.ctx.Err() == nil {
		alone := len(d.gone) == p.comm.Size()-1
		at := slices.IndexFunc(d.idle, func(rank int) bool { return rank != 0 || p.Retries == 0 || alone })
		if at < 0 {
			return
		}
		e := &trip[T, R]{rank: d.idle[at]}
		e.index, e.wary = d.waiting.take(e.rank == 0)
		err := p.guard(func() (err error) {
			e.task, err = datatype.Encode(d.tasks[e.index])
			return err
		})
		if err != nil {
			d.finish(e, Result[R]{Err: err})
			continue
		}
		d.idle[at] = d.idle[0] // only rank 0 is ever passed over
		d.idle = d.idle[1:]
		d.trips.start(e)
	}
}

// collect waits for a trip to finish and acts on it. An error ends the call.
func (d *dealer[T, R]) collect() error {
	e := d.trips.next()
	failed := e.err != nil || e.reply.Err != nil && !e.reply.Quit
	switch cause := context.Cause(d.farm.ctx); {
	case failed && cause != nil && !errors.Is(cause, comm.ErrAborted): // the interruption may be why
		if e.index != noTask {
			d.results[e.index].Err = fmt.Errorf("%w to its end: %w", ErrNotRun, cause)
		}
		return cause
	case e.err == nil:
		d.record(e)
	case isGone(e.err) && d.farm.hardy:
		d.gone[e.rank] = e.err
		d.retry(e)
	case errors.Is(e.err, comm.ErrInvalid) && !errors.Is(e.err, comm.ErrAborted) && e.index != noTask: // the task is too large
		d.idle = append(d.idle, e.rank)
		d.finish(e, Result[R]{Err: e.err})
	default:
		return e.err
	}
	return nil
}

// record is for a trip that has brought a reply.
func (d *dealer[T, R]) record(e *trip[T, R]) {
	r := &e.reply
	if r.Cancelled != nil {
		d.cancelled[e.rank] = r.Cancelled
	}
	if r.Quit && errors.Is(r.Err, comm.ErrMismatch) { // no task's fault, so it fails the call on all
		d.cancelled[e.rank] = r.Err
	}
	if r.Quit {
		d.gone[e.rank], d.someQuit = r.Err, true
	} else {
		d.idle = append(d.idle, e.rank)
	}
	switch {
	case !e.blame || e.index == noTask:
		d.retry(e)
	case r.Err != nil:
		d.finish(e, Result[R]{Err: r.Err})
	default:
		var result Result[R]
		result.Err = d.farm.guard(func() (err error) {
			result.Value, err = datatype.Decode[R](r.Value)
			return err
		})
		d.finish(e, result)
	}
}

// retry puts back the task of a worker that has gone, unless it has had all its tries.
func (d *dealer[T, R]) retry(e *trip[T, R]) {
	if e.index == noTask {
		return
	}
	if e.blame {
		d.deaths[e.index] = append(d.deaths[e.index], e.rank)
	}
	if ranks := d.deaths[e.index]; len(ranks) > d.farm.Retries {
		d.finish(e, Result[R]{Err: fmt.Errorf("the task has no retry left, and the ranks that took it, %v, have gone: %w", ranks, e.err)})
	} else {
		d.waiting.putBack(e.index)
	}
}

func (d *dealer[T, R]) finish(e *trip[T, R], result Result[R]) {
	result.Rank = e.rank
	d.results[e.index] = result
	if d.farm.Done != nil {
		d.farm.service.Beside(func() { d.farm.Done(e.index, result) })
	}
}

func (d *dealer[T, R]) ending() *ending {
	end := &ending{SomeQuit: d.someQuit}
	if ranks := slices.Sorted(maps.Keys(d.cancelled)); len(ranks) > 0 {
		end.Failure = &Failure{Ranks: ranks, Err: d.cancelled[ranks[0]]}
	}
	return end
}

// interruptIfDone dismisses the workers if rank 0's context has ended, and returns that
// ending. It may run beside the dealer, whose trips it ends by closing the communicator.
func (p *farm[T, R]) interruptIfDone() *ending {
	cause := context.Cause(p.ctx)
	if cause == nil {
		return nil
	}
	end := &ending{Failure: &Failure{Ranks: []int{0}, Err: cause}}
	p.dismiss(end)
	p.giveUp(cause)
	p.comm.Close()
	return end
}

// abandon tells the workers why rank 0 is leaving. It does not wait for their
// tasks, which would hold up the panic.
func (d *dealer[T, R]) abandon(cause error) {
	d.trips.delivering.Wait() // an order that is cut short would be a worker's error instead
	d.farm.dismiss(&ending{SomeQuit: true, Failure: &Failure{Ranks: []int{0}, Err: cause}})
}

// dismissLimit is how long rank 0 waits to send an ending to a worker that may be frozen. Only tests change it.
var dismissLimit = panicGrace / 2

// dismiss sends the other ranks an ending that they do not expect. One that it
// fails to reach in time gets an error when rank 0 closes the communicator.
func (p *farm[T, R]) dismiss(end *ending) {
	ctx, cancel := context.WithTimeout(context.Background(), dismissLimit)
	defer cancel()
	var sends sync.WaitGroup // side by side, so that a frozen worker holds up no other
	for rank := 1; rank < p.comm.Size(); rank++ {
		sends.Go(func() { _ = comm.SendValue(ctx, p.comm, order[T]{End: end}, rank, orderTag) })
	}
	sends.Wait()
}

// sendEnding tries every worker that has not gone, and returns the first error that matters.
func (d *dealer[T, R]) sendEnding(end *ending) (first error) {
	for rank := range d.farm.comm.Size() {
		if d.gone[rank] != nil {
			continue
		}
		if err := comm.SendValue(d.farm.messages, d.farm.comm, order[T]{End: end}, rank, orderTag); !isGone(err) {
			first = cmp.Or(first, err)
		}
	}
	return first
}
