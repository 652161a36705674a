package spmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/datatype/codec"
	"github.com/shmcomm/shmcomm/internal/job/stuck"
)

// A farm is one rank's state in one call of Map or Pool.Map.
//
// Every rank is a worker, and rank 0 also runs the dealer, on a goroutine of its
// own. A worker answers each of the dealer's orders with one reply, and has one
// order at a time, so a death is blamed on one task at most. When no task is
// running any more, the dealer calls the roll and then sends each worker the
// ending. A worker that has to leave before that says so in a last reply.
// If rank 0's context ends, it sends the ending at once, and waits for no reply.
//
// Once tasks have begun there is no collective, since a death would fail it.
//
// Tasks and results are encoded apart from the messages that carry them, so that
// a value that cannot be decoded does not take the rest of its message with it.
type farm[T, R any] struct {
	Pool[T, R]
	helper collective.Helper
	hardy  bool // it outlives panics and deaths
	f      func(context.Context, T) (R, error)

	comm    *comm.Comm
	service *stuck.Service  // keeps the dealer's waits from looking like a deadlock
	ctx     context.Context // the caller's

	// tasks is the context that f gets. It ends with ctx, or when rank 0 wants no more results.
	tasks    context.Context
	endTasks context.CancelCauseFunc

	// messages outlives ctx, since a rank that fell silent would leave the rest
	// waiting. With giveUp, rank 0's dealer stops its worker, and either says why.
	messages context.Context
	giveUp   context.CancelCauseFunc
}

const (
	orderTag = iota
	replyTag
)

// An order with neither a task nor an ending is a roll call.
type order[T any] struct {
	Type [0]T // so that ranks that differ in T get ErrMismatch
	Task []byte
	End  *ending
}

type reply[R any] struct {
	Type      [0]R
	Value     []byte
	Err       error // if it is set, there is no value
	Cancelled error // why the worker's context has ended, if it has
	Quit      bool  // the worker is leaving, because of Err
}

// An ending tells the workers how to finish.
type ending struct {
	SomeQuit bool
	Failure  *Failure
}

// run returns rank 0's results even with an error.
func (p *farm[T, R]) run(ctx context.Context, c *comm.Comm, tasks []T) (results []Result[R], err error) {
	if c != nil && c.Rank() == 0 {
		results = make([]Result[R], len(tasks))
		for i := range results {
			results[i] = Result[R]{Err: ErrNotRun, Rank: comm.NoRank}
		}
	}
	if p.comm, err = c.Dup(p.helper.Within(ctx)); err != nil {
		return results, err
	}
	if p.hardy {
		defer (*collective.Comm)(p.comm).Group().Expend()()
	}
	defer p.comm.Close()
	p.service = stuck.NewService((*collective.Comm)(p.comm).Group())
	defer p.service.Close()
	p.ctx = ctx
	p.messages, p.giveUp = context.WithCancelCause(context.WithoutCancel(ctx))
	defer p.giveUp(nil)
	p.tasks, p.endTasks = context.WithCancelCause(ctx)
	defer p.endTasks(nil)

	// Ranks may differ here, in their fields or in what they have registered.
	invalid, opening := p.check(), p.messages
	if p.comm.Rank() == 0 {
		opening = ctx // it waits for no worker past that
	}
	if err := Agree(p.helper.Within(opening), p.comm, invalid); err != nil {
		return results, cmp.Or(invalid, err)
	}
	// The first rank to return may shrink c while others still wait for the ending.
	(*collective.Comm)(p.comm).Group().Detach()
	var end *ending
	if p.comm.Rank() == 0 {
		end, err = p.dealAndWork(tasks, results)
	} else {
		end, err = p.work()
	}
	if err != nil {
		return results, err
	}
	return results, p.conclude(end)
}

func (p *farm[T, R]) check() error {
	err := errors.Join(codec.Check(reflect.TypeFor[T]()), codec.Check(reflect.TypeFor[R]()))
	switch {
	case p.Retries < 0 && p.comm.Rank() == 0:
		err = fmt.Errorf("a pool cannot have %d retries", p.Retries)
	case p.f == nil && p.hardy: // its panic would pass for a task's
		err = errors.New("the function is nil")
	case err == nil:
		return nil
	}
	return fmt.Errorf("%s: %w: %w", p.helper, comm.ErrInvalid, err)
}

// panicGrace is how long the other ranks stay after one has quit. A panic that is
// not recovered ends the job in that time, so the launcher reports it, with its
// stack, and not some error that another rank returns because of it.
const panicGrace = 500 * time.Millisecond

// conclude returns the call's error, which is the same on all ranks that are still in it.
func (p *farm[T, R]) conclude(end *ending) error {
	if end.SomeQuit {
		select {
		case <-time.After(panicGrace):
		case <-p.ctx.Done():
		}
	}
	own := context.Cause(p.ctx)
	switch {
	case (end.SomeQuit || end.Failure != nil) && errors.Is(own, comm.ErrAborted):
		return own
	case end.Failure == nil:
		return nil
	case end.Failure.Ranks[0] == p.comm.Rank() && own != nil:
		end.Failure.Err = own
	}
	return end.Failure.agreedOn(p.comm)
}

// guard runs the program's code for one task. In a hardy farm, a panic is its error.
func (p *farm[T, R]) guard(step func() error) (err error) {
	if p.hardy {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("%w\n\n%s", unwindError(value), debug.Stack())
			}
		}()
	}
	p.service.Beside(func() { err = step() })
	return err
}

// unwindError describes a panic with this value or, for nil, a runtime.Goexit.
func unwindError(value any) error {
	if value == nil {
		return errors.New("runtime.Goexit was called")
	}
	return fmt.Errorf("panic: %v", value)
}

// isGone reports whether a message failed only because the rank at its other end has gone.
func isGone(err error) bool {
	return errors.Is(err, comm.ErrPeerGone) && !errors.Is(err, comm.ErrAborted)
}
