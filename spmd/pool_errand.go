package spmd

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
)

// An errand takes one order to a worker and brings back the reply. Each has a
// goroutine, so that every receive names its rank, and a worker that is slow to
// take its order holds up no other.
type errand[T, R any] struct {
	rank  int
	index int    // of the task, or noTask in a roll call
	task  []byte // encoded
	// wary puts a roll call before the task. A host's ranks die together but are not
	// found dead together, and a task must not use up its retries on those.
	wary bool

	// The outcome.
	reply reply[R]
	err   error
	blame bool // the worker may have had some of the task
}

const noTask = -1

func (e *errand[T, R]) run(ctx context.Context, c *comm.Comm) {
	if e.wary {
		if e.ask(ctx, c, nil); e.err != nil || e.reply.Quit {
			return
		}
	}
	// A send fails at once if the worker was dead before. But a task may be so large
	// that taking it kills a worker, so after a roll call even that counts.
	e.blame = e.ask(ctx, c, e.task) || e.wary
}

func (e *errand[T, R]) ask(ctx context.Context, c *comm.Comm, task []byte) (sent bool) {
	if e.err = comm.SendValue(ctx, c, order[T]{Task: task}, e.rank, orderTag); e.err != nil {
		return false
	}
	e.reply, _, e.err = comm.RecvValue[reply[R]](ctx, c, e.rank, replyTag)
	return true
}
