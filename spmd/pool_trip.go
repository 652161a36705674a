package spmd

import (
	"context"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/comm"
)

// A trip takes one order to a worker and brings back the reply.
//
// Only closing the communicator ends one early. Cancelling its receive in the
// middle of a message could break the communicator, and with it the ending.
type trip[T, R any] struct {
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
func (e *trip[T, R]) run(c *comm.Comm, delivered func()) {
	if e.wary {
		if e.send(c, nil) {
			e.receive(c)
		}
		if e.err != nil || e.reply.Quit || e.reply.Cancelled != nil {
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

func (e *trip[T, R]) send(c *comm.Comm, task []byte) bool {
	e.err = comm.SendValue(context.Background(), c, order[T]{Task: task}, e.rank, orderTag)
	return e.err == nil
}

func (e *trip[T, R]) receive(c *comm.Comm) {
	e.reply, _, e.err = comm.RecvValue[reply[R]](context.Background(), c, e.rank, replyTag)
}

// trips are the dealer's that are under way.
//
// At first the dealer makes them all itself, and waits for any reply: a goroutine for each
// would spin, and keep rank 0's own task from a CPU. But a wildcard fails at a death, and does
// not see one rank leave. So at any trouble, or a long silence, they disperse for good: each
// gets a goroutine, whose receive names its rank.
type trips[T, R any] struct {
	comm  *comm.Comm
	count int

	awaited map[int]*trip[T, R] // by rank; nil once they have dispersed

	finished   chan *trip[T, R] // has room for a trip to every worker
	delivering sync.WaitGroup   // trips that have yet to send another rank its order
}

// longSilence shows that tasks are long enough for goroutines to cost nothing.
const longSilence = time.Second

func newTrips[T, R any](c *comm.Comm) *trips[T, R] {
	return &trips[T, R]{comm: c, awaited: map[int]*trip[T, R]{}, finished: make(chan *trip[T, R], c.Size())}
}

func (t *trips[T, R]) start(e *trip[T, R]) {
	t.count++
	switch {
	case t.awaited == nil || e.wary:
		t.disperse()
		delivered := func() {}
		if e.rank != 0 { // rank 0's own worker may have left by the time that anybody waits
			t.delivering.Add(1)
			delivered = t.delivering.Done
		}
		go func() {
			e.run(t.comm, delivered)
			t.finished <- e
		}()
	case e.send(t.comm, e.task):
		e.blame, t.awaited[e.rank] = true, e
	default:
		t.disperse()
		t.finished <- e
	}
}

// next waits for a trip to finish. One must be under way.
func (t *trips[T, R]) next() *trip[T, R] {
	t.count--
	if t.awaited != nil {
		ctx, cancel := context.WithTimeout(context.Background(), longSilence)
		status, err := comm.Probe(ctx, t.comm, comm.AnySource, replyTag)
		cancel()
		if e := t.awaited[status.Source]; err == nil && e != nil {
			delete(t.awaited, e.rank)
			e.receive(t.comm)
			return e
		}
		t.disperse()
	}
	return <-t.finished
}

func (t *trips[T, R]) disperse() {
	for _, e := range t.awaited {
		go func() {
			e.receive(t.comm)
			t.finished <- e
		}()
	}
	t.awaited = nil
}
