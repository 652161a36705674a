package spmd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/datatype"
)

// A dealer hands out the tasks and collects their results. Its goroutine owns
// the fields until done is closed.
type dealer[T, R any] struct {
	pool    *pool[T, R]
	tasks   []T
	results []Result[R]
	next    int // the first task not yet handed out
	done    chan struct{}

	// By rank.
	running   map[int]*Result[R]
	cancelled map[int]string // why its context has ended
	quit      map[int]string // why it has left Map

	// rethrow repeats a marshaler's panic or Goexit on the dealer's goroutine,
	// where the caller of Map could not have recovered it.
	rethrow func()
}

// dealAndWork is rank 0's part of Map.
func (p *pool[T, R]) dealAndWork(tasks []T) ([]Result[R], *ending, error) {
	d := &dealer[T, R]{
		pool: p, tasks: tasks, results: make([]Result[R], len(tasks)), done: make(chan struct{}),
		running: map[int]*Result[R]{}, cancelled: map[int]string{}, quit: map[int]string{},
	}
	go d.run()
	defer func() {
		<-d.done
		if cause, quit := d.quit[0]; quit {
			d.abandon(cause)
		}
	}()
	end, err := p.work()
	<-d.done
	if d.rethrow != nil {
		d.rethrow()
	}
	if cause := context.Cause(p.messages); cause != nil {
		return nil, nil, cause
	}
	return d.results, end, err
}

func (d *dealer[T, R]) run() {
	defer close(d.done)
	returned := false
	defer func() {
		if returned {
			return
		}
		value := recover()
		d.rethrow = runtime.Goexit
		if value != nil {
			text := fmt.Sprintf("%v\n\n%s", value, debug.Stack())
			d.rethrow = func() { panic(text) }
		}
		cause := unwindError(value)
		d.quit[0] = cause.Error()
		d.pool.giveUp(cause)
	}()
	if err := d.deal(); err != nil {
		d.pool.giveUp(err)
	}
	returned = true
}

// deal keeps every worker supplied until the tasks run out or some rank is
// cancelled, and then sends the ending. It returns at once if rank 0 quits.
func (d *dealer[T, R]) deal() error {
	p := d.pool
	for rank := range p.comm.Size() {
		if err := d.supply(rank); err != nil {
			return err
		}
	}
	for len(d.running) > 0 {
		from, err := d.awaitReply()
		if err != nil {
			return err
		}
		r, status, err := comm.RecvValue[reply[R]](p.messages, p.comm, from, replyTag)
		if err != nil {
			return err
		}
		d.record(status.Source, r)
		if r.Quit && status.Source == 0 {
			return nil
		}
		if err := d.supply(status.Source); err != nil {
			return err
		}
	}
	return d.sendEnding(p.messages, d.ending())
}

// rollCallEvery bounds how late the dealer notices a worker that has gone without dying.
const rollCallEvery = 250 * time.Millisecond

// awaitReply returns the rank to receive from next. A wildcard alone would wait
// for ever on a worker that has closed the communicator, or failed to make it.
func (d *dealer[T, R]) awaitReply() (int, error) {
	p := d.pool
	if len(d.running) == 1 && d.running[0] != nil {
		return 0, nil // AnySource fails once all the other ranks have quit
	}
	for {
		ctx, cancel := context.WithTimeout(p.messages, rollCallEvery)
		status, err := comm.Probe(ctx, p.comm, comm.AnySource, replyTag)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || p.messages.Err() != nil {
			return status.Source, err
		}
		for rank := range d.running {
			if _, found, err := comm.TryProbe(p.comm, rank, replyTag); found || err != nil {
				return rank, err
			}
		}
	}
}

// supply sends an idle worker the next task that can be encoded, if it should have one.
func (d *dealer[T, R]) supply(rank int) error {
	p := d.pool
	if _, quit := d.quit[rank]; quit {
		return nil
	}
	for d.next < len(d.tasks) && len(d.cancelled) == 0 && p.ctx.Err() == nil {
		result := &d.results[d.next]
		result.Rank = rank
		task, err := datatype.Encode(d.tasks[d.next])
		d.next++
		if err == nil {
			err = comm.SendValue(p.messages, p.comm, order[T]{Task: task}, rank, orderTag)
		}
		if !errors.Is(err, comm.ErrInvalid) {
			d.running[rank] = result
			return err
		}
		result.Err = err
	}
	return nil
}

func (d *dealer[T, R]) record(rank int, r reply[R]) {
	if r.Cancelled != nil {
		d.cancelled[rank] = *r.Cancelled
	}
	if r.Quit {
		d.quit[rank] = *r.Err
	}
	result := d.running[rank]
	delete(d.running, rank)
	switch {
	case result == nil: // an idle worker has quit
	case r.Err != nil:
		result.Err = errors.New(*r.Err)
	default:
		result.Value, result.Err = datatype.Decode[R](r.Value)
	}
}

func (d *dealer[T, R]) ending() *ending {
	if cause := context.Cause(d.pool.ctx); cause != nil {
		d.cancelled[0] = cause.Error()
	}
	end := &ending{SomeQuit: len(d.quit) > 0}
	if end.SomeQuit && len(d.cancelled) > 0 {
		end.Failed = slices.Sorted(maps.Keys(d.cancelled))
		end.Err = d.cancelled[end.Failed[0]]
	}
	return end
}

// abandon tells the workers why rank 0 is leaving Map. It does not wait for their
// tasks, which would hold up the panic. A worker that it fails to reach in time
// gets an error when rank 0 closes the communicator.
func (d *dealer[T, R]) abandon(cause string) {
	ctx, cancel := context.WithTimeout(context.Background(), panicGrace/2)
	defer cancel()
	_ = d.sendEnding(ctx, &ending{SomeQuit: true, Failed: []int{0}, Err: cause})
}

// sendEnding tries every worker that is still in Map, and returns the first error.
func (d *dealer[T, R]) sendEnding(ctx context.Context, end *ending) (first error) {
	for rank := range d.pool.comm.Size() {
		if _, quit := d.quit[rank]; quit {
			continue
		}
		err := comm.SendValue(ctx, d.pool.comm, order[T]{End: end}, rank, orderTag)
		if first == nil {
			first = err
		}
	}
	return first
}
