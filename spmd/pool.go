package spmd

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/datatype/codec"
)

// A Result is the outcome of one task of [Map].
type Result[R any] struct {
	Value R     // the zero value if Err is not nil
	Err   error // holds only the text of the task's error
	Rank  int   // where the task was sent
}

// Map runs f on each of rank 0's tasks and returns the results to rank 0, in the
// order of the tasks. Other ranks' tasks are ignored, and they get nil. Every rank
// works, rank 0 too, and takes a new task when it has finished the last, so Map
// suits tasks of uneven length. It leaves the program's own messages on c alone.
//
// A task that fails, or whose input or output cannot be encoded or decoded, does
// not stop the others: its error is in its Result. If ctx ends on any rank, no more
// tasks are handed out, and once the running ones have ended every rank gets a
// [*Failure].
//
// A panic or [runtime.Goexit], in f or in a marshaler, reaches the caller of Map on
// the rank where it happens. If the program survives that, the other ranks run the
// remaining tasks, and the panic's text is that task's error. On rank 0 it leaves
// nobody to return the results to, so the other ranks get a [*Failure].
func Map[T, R any](ctx context.Context, c *comm.Comm, tasks []T, f func(context.Context, T) (R, error)) ([]Result[R], error) {
	if err := errors.Join(codec.Check(reflect.TypeFor[T]()), codec.Check(reflect.TypeFor[R]())); err != nil {
		return nil, fmt.Errorf("spmd.Map: %w: %w", comm.ErrInvalid, err)
	}
	dup, err := c.Dup(ctx)
	if err != nil {
		return nil, err
	}
	defer dup.Close()
	messages, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	p := &pool[T, R]{comm: dup, f: f, ctx: ctx, messages: messages, giveUp: giveUp}

	var results []Result[R]
	var end *ending
	if dup.Rank() == 0 {
		results, end, err = p.dealAndWork(tasks)
	} else {
		end, err = p.work()
	}
	if err != nil {
		return nil, err
	}
	if err := p.conclude(end); err != nil {
		return nil, err
	}
	return results, nil
}

// A pool is one rank's state in one call of Map.
//
// Every rank is a worker, and rank 0 also runs the dealer, on a goroutine of its
// own. The dealer sends each worker an order with a task, and another for each
// reply. When no task is running any more, it sends them all an order with the
// ending. A worker that has to leave Map before that says so in a last reply.
//
// Tasks and results are encoded apart from the messages that carry them, so that
// a value that cannot be decoded does not take the rest of its message with it.
type pool[T, R any] struct {
	comm *comm.Comm
	f    func(context.Context, T) (R, error)
	ctx  context.Context // the caller's

	// messages outlives ctx, since a rank that fell silent would leave the rest
	// waiting. With giveUp, either of rank 0's goroutines unblocks the other.
	messages context.Context
	giveUp   context.CancelCauseFunc
}

const (
	orderTag = iota
	replyTag
)

type order[T any] struct {
	Type [0]T // so that ranks that differ in T get ErrMismatch
	Task []byte
	End  *ending // if it is set, there is no task
}

type reply[R any] struct {
	Type      [0]R
	Value     []byte
	Err       *string // if it is set, there is no value
	Cancelled *string // why the worker's context has ended, if it has
	Quit      bool    // the worker is leaving Map, because of Err
}

// An ending tells the workers how to finish.
type ending struct {
	// SomeQuit rules out a closing collective. The other fields then give
	// the Failure, if there is one, as far as the dealer knows of it.
	SomeQuit bool
	Failed   []int
	Err      string
}

// panicGrace is how long the other ranks stay in Map after one has quit. A panic
// that is not recovered ends the job in that time, so the launcher reports it, with
// its stack, and not some error that another rank returns because of it.
const panicGrace = 500 * time.Millisecond

// conclude returns Map's error, which is the same on all ranks that are still in it.
func (p *pool[T, R]) conclude(end *ending) error {
	if !end.SomeQuit {
		return Agree(p.messages, p.comm, context.Cause(p.ctx))
	}
	select {
	case <-time.After(panicGrace):
	case <-p.ctx.Done():
	}
	own := context.Cause(p.ctx)
	switch {
	case errors.Is(own, comm.ErrAborted):
		return own
	case len(end.Failed) == 0:
		return nil
	case end.Failed[0] == p.comm.Rank() && own != nil:
		return &Failure{Ranks: end.Failed, Err: own}
	}
	return &Failure{Ranks: end.Failed, Err: errors.New(end.Err)}
}

// unwindError describes a panic with this value or, for nil, a runtime.Goexit.
func unwindError(value any) error {
	if value == nil {
		return errors.New("runtime.Goexit was called")
	}
	return fmt.Errorf("panic: %v", value)
}
