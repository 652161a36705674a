package spmd

import (
	"context"

	"github.com/shmcomm/shmcomm/comm"
)

// An errand takes one order to a worker and brings back the reply. Each has a
// goroutine, so that every receive names its rank, and a worker that is slow to
// take its order holds up no other.
//
// Only closing the communicator ends one early. Cancelling its receive in the
// middle of a message could break the communicator, and with it the ending.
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

// run calls delivered once it has nothing more to send.
func (e *errand[T, R]) run(c *comm.Comm, delivered func()) {
	if e.wary {
		if e.send(c, nil) {
			e.receive(c)
		}
		if e.err != nil || e.reply.Quit {
			delivered()
			return
		}
	}
	sent := e.send(c, e.task)
	delivered()
	// A send fails at once if the worker was dead before. But a task may be so large
	// that taking it kills a worker, so after a roll call even that counts.
	e.blame = sent || e.wary
	if sent {
		e.receive(c)
	}
}

func (e *errand[T, R]) send(c *comm.Comm, task []byte) bool {
	e.err = comm.SendValue(context.Background(), c, order[T]{Task: task}, e.rank, orderTag)
	return e.err == nil
}

func (e *errand[T, R]) receive(c *comm.Comm) {
	e.reply, _, e.err = comm.RecvValue[reply[R]](context.Background(), c, e.rank, replyTag)
}
