package spmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/datatype"
)

// work runs tasks until the dealer sends the ending. If it stops for any other
// reason, a panic included, it tells the dealer, which would wait for it otherwise.
func (p *farm[T, R]) work() (*ending, error) {
	returned := false
	defer func() {
		if returned {
			return
		}
		value := recover()
		p.quit(unwindError(value))
		if value != nil {
			panic(value) // the frames of the first panic are still on the stack
		}
	}()
	end, err := p.followOrders()
	returned = true
	if err != nil && p.messages.Err() == nil { // else the dealer has given up, and knows why
		p.quit(err)
	}
	return end, err
}

func (p *farm[T, R]) followOrders() (*ending, error) {
	for {
		o, _, err := comm.RecvValue[order[T]](p.messages, p.comm, 0, orderTag)
		if err != nil && p.orderWaits() { // rank 0 has cut a task short, and the ending is behind it
			o, _, _ = comm.RecvValue[order[T]](p.messages, p.comm, 0, orderTag)
			if o.End != nil {
				return o.End, nil
			}
		}
		if err != nil || o.End != nil {
			return o.End, err
		}
		var r reply[R]
		if o.Task != nil {
			r.Err = p.guard(func() (err error) {
				r.Value, err = p.runTask(o.Task)
				return err
			})
		}
		err = p.sendReply(r)
		if errors.Is(err, comm.ErrInvalid) { // the result is too large
			err = p.sendReply(reply[R]{Err: err})
		}
		// If rank 0 has left, the next receive gets its ending or fails too.
		if err != nil && !errors.Is(err, comm.ErrPeerGone) && !errors.Is(err, comm.ErrClosed) {
			return nil, err
		}
	}
}

// runTask decodes one task, runs it and encodes its result.
func (p *farm[T, R]) runTask(encoded []byte) ([]byte, error) {
	task, err := datatype.Decode[T](encoded)
	if err != nil {
		return nil, err
	}
	if p.comm.Rank() != 0 {
		defer p.watchForEnding()()
	}
	result, err := p.f(p.tasks, task)
	if err != nil {
		return nil, err
	}
	return datatype.Encode(result)
}

func (p *farm[T, R]) orderWaits() bool {
	_, found, _ := comm.TryProbe(p.comm, 0, orderTag)
	return found
}

// watchEvery is how often a worker with a task looks for the ending. A receive
// would spin beside the task, and slow down short ones.
const watchEvery = 20 * time.Millisecond

var errDismissed = fmt.Errorf("rank 0 wants no more results: %w", context.Canceled)

// watchForEnding ends the task's context if rank 0 goes, or sends an order
// before it has had the reply, which can only be the ending.
func (p *farm[T, R]) watchForEnding() (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer // nil once stopped
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(watchEvery, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer == nil {
			return
		}
		if _, found, err := comm.TryProbe(p.comm, 0, orderTag); found || err != nil {
			p.endTasks(cmp.Or(err, errDismissed))
		} else {
			timer.Reset(watchEvery)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}

func (p *farm[T, R]) quit(cause error) {
	if err := p.sendReply(reply[R]{Err: cause, Quit: true}); err != nil {
		p.giveUp(cause)
		p.comm.Close() // on rank 0, that ends the dealer's trips
	}
}

func (p *farm[T, R]) sendReply(r reply[R]) error {
	r.Cancelled = context.Cause(p.ctx)
	return comm.SendValue(p.messages, p.comm, r, 0, replyTag)
}
