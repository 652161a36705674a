package spmd

import (
	"context"
	"errors"

	"github.com/shmcomm/shmcomm/comm"
)

// A Result is the outcome of one task of [Map] or [Pool.Map].
type Result[R any] struct {
	Value R     // the zero value if Err is not nil
	Err   error // the task's error, as [comm.SendValue] delivers one
	Rank  int   // where the task was last sent; [comm.NoRank] with [ErrNotRun]
}

// ErrNotRun is in the Result of a task that had not ended when [Pool.Map] stopped. For
// one that was running when rank 0's context ended, it is wrapped, along with the cause.
var ErrNotRun = errors.New("the task was not run")

// Map runs f on each of rank 0's tasks and returns the results to rank 0, in the
// order of the tasks. Other ranks' tasks are ignored, and they get nil. Every rank
// works, rank 0 too, and takes a new task when it has finished the last, so Map
// suits tasks of uneven length. It leaves the program's own messages on c alone.
//
// A task that fails, or whose input or output cannot be encoded or decoded, does
// not stop the others: its error is in its Result. If ctx ends on any rank, no more
// tasks are handed out, and every rank gets a [*Failure]. That, or a rank's death,
// loses all the results; a [Pool] keeps them. Map begins with collectives on c, so
// a ctx that ends before the first task may instead break c, as in any collective.
//
// If it is rank 0's context that ends, so do those of the running tasks, and each rank
// waits for no task but its own, even if another is frozen; one that froze amid a long
// message may get that message's error instead. Otherwise all running tasks are waited for.
//
// A panic or [runtime.Goexit], in f or in a marshaler, reaches the caller of Map on
// the rank where it happens. If the program survives that, the other ranks run the
// remaining tasks, and the panic's text is that task's error. On rank 0 it leaves
// nobody to return the results to, so the other ranks get a [*Failure].
func Map[T, R any](ctx context.Context, c *comm.Comm, tasks []T, f func(context.Context, T) (R, error)) ([]Result[R], error) {
	results, err := (&farm[T, R]{helper: mapHelper, f: f}).run(ctx, c, tasks)
	if err != nil {
		return nil, err
	}
	return results, nil
}

// A Pool is [Map] for work that is too long to lose. Only rank 0's fields count.
type Pool[T, R any] struct {
	// Retries is how many times a task is handed out again after its rank died.
	// So a task that kills its rank costs Retries+1 ranks, and its error is
	// [comm.ErrPeerGone]. A task that returns an error or panics is not run again.
	//
	// No pool survives rank 0. So if Retries is above 0, rank 0 runs tasks only
	// once it has no other rank left, and those that have lost a rank last of all.
	Retries int

	// Done, if not nil, is called on rank 0 once for each task as it ends, to show
	// progress or to save the result. Calls come one at a time, on a goroutine that
	// runs beside rank 0's f, and no task is handed out during one. It is not called
	// for a task that is left with [ErrNotRun].
	Done func(index int, r Result[R])
}

// Map is like the function [Map], with three differences:
//
//   - A panic, in f or in a marshaler, is only its task's error, with the stack.
//   - A rank other than 0 may die, and the rest go on. Under shmrun that takes
//     -keep-going. A task may then run more than once, but has one Result.
//   - With any error, rank 0 still gets every result so far. The rest hold [ErrNotRun].
//
// A death is not an error of Map, but later collectives on c fail because of it,
// another Map among them: go on with the result of [comm.Comm.Shrink]. Closing the world
// does not report messages that a dead rank never took, unless they were sent after Map.
func (p Pool[T, R]) Map(ctx context.Context, c *comm.Comm, tasks []T, f func(context.Context, T) (R, error)) ([]Result[R], error) {
	return (&farm[T, R]{Pool: p, helper: poolHelper, hardy: true, f: f}).run(ctx, c, tasks)
}
