package spmd

import (
	"context"
	"errors"
	"fmt"
	"reflect"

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
// A task that fails, or whose input or output cannot be sent, does not stop the
// others: its error is in its Result. If ctx ends on any rank, no more tasks are
// handed out, and once the running ones have ended every rank gets a [*Failure].
func Map[T, R any](ctx context.Context, c *comm.Comm, tasks []T, f func(context.Context, T) (R, error)) ([]Result[R], error) {
	if err := errors.Join(codec.Check(reflect.TypeFor[T]()), codec.Check(reflect.TypeFor[R]())); err != nil {
		return nil, fmt.Errorf("spmd.Map: %w: %w", comm.ErrInvalid, err)
	}
	pool, err := c.Dup(ctx)
	if err != nil {
		return nil, err
	}
	defer pool.Close()

	// Messages outlive ctx, since a rank that fell silent would leave the rest waiting.
	messages, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	dealt := make(chan []Result[R], 1)
	if pool.Rank() == 0 {
		go func() {
			results, err := deal[T, R](messages, pool, tasks, ctx.Err)
			if err != nil {
				giveUp(err)
			}
			dealt <- results
		}()
	} else {
		close(dealt)
	}
	if err := work(messages, ctx, pool, f); err != nil {
		giveUp(err)
	}
	results := <-dealt
	if err := context.Cause(messages); err != nil {
		return nil, err
	}
	if err := Agree(messages, pool, context.Cause(ctx)); err != nil {
		return nil, err
	}
	return results, nil
}

// Rank 0 sends each rank a *T, and another for each reply. A nil one means stop.
const (
	taskTag = iota
	replyTag
)

type reply[R any] struct {
	Value     *R // nil if the task failed
	Err       string
	Cancelled bool // the worker's context has ended
}

// deal keeps every rank supplied until the tasks run out or some rank is cancelled.
func deal[T, R any](ctx context.Context, pool *comm.Comm, tasks []T, cancelled func() error) ([]Result[R], error) {
	results := make([]Result[R], len(tasks))
	running := map[int]*Result[R]{} // by rank
	next := 0
	supply := func(rank int) error {
		for next < len(tasks) && cancelled() == nil {
			task, result := &tasks[next], &results[next]
			next++
			result.Rank = rank
			err := comm.SendValue(ctx, pool, task, rank, taskTag)
			if !errors.Is(err, comm.ErrInvalid) {
				running[rank] = result
				return err
			}
			result.Err = err
		}
		delete(running, rank)
		return comm.SendValue[*T](ctx, pool, nil, rank, taskTag)
	}
	for rank := range pool.Size() {
		if err := supply(rank); err != nil {
			return nil, err
		}
	}
	for len(running) > 0 {
		r, status, err := comm.RecvValue[reply[R]](ctx, pool, comm.AnySource, replyTag)
		if err != nil {
			return nil, err
		}
		if r.Value != nil {
			running[status.Source].Value = *r.Value
		} else {
			running[status.Source].Err = errors.New(r.Err)
		}
		if r.Cancelled {
			next = len(tasks)
		}
		if err := supply(status.Source); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// work runs tasks under taskCtx until rank 0 says to stop.
func work[T, R any](ctx, taskCtx context.Context, pool *comm.Comm, f func(context.Context, T) (R, error)) error {
	answer := func(value *R, failure error) error {
		r := reply[R]{Value: value, Cancelled: taskCtx.Err() != nil}
		if failure != nil {
			r.Value, r.Err = nil, failure.Error()
		}
		return comm.SendValue(ctx, pool, r, 0, replyTag)
	}
	for {
		task, _, err := comm.RecvValue[*T](ctx, pool, 0, taskTag)
		if task == nil || err != nil {
			return err
		}
		value, err := f(taskCtx, *task)
		if err = answer(&value, err); errors.Is(err, comm.ErrInvalid) {
			err = answer(nil, err)
		}
		if err != nil {
			return err
		}
	}
}
