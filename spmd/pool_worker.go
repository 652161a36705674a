package spmd

import (
	"context"
	"errors"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/datatype"
)

// work runs tasks until the dealer sends the ending. If it stops for any other
// reason, a panic included, it tells the dealer, which would wait for it otherwise.
func (p *pool[T, R]) work() (*ending, error) {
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
	if err != nil {
		p.quit(err)
	}
	return end, err
}

func (p *pool[T, R]) followOrders() (*ending, error) {
	for {
		o, _, err := comm.RecvValue[order[T]](p.messages, p.comm, 0, orderTag)
		if err != nil || o.End != nil {
			return o.End, err
		}
		err = p.sendReply(p.run(o.Task))
		if errors.Is(err, comm.ErrInvalid) { // the result is too large
			err = p.sendReply(reply[R]{Err: textOf(err)})
		}
		// If rank 0 has left Map, the next receive gets its ending or fails too.
		if err != nil && !errors.Is(err, comm.ErrPeerGone) && !errors.Is(err, comm.ErrClosed) {
			return nil, err
		}
	}
}

// run decodes one task, runs it and encodes its result.
func (p *pool[T, R]) run(encoded []byte) reply[R] {
	task, err := datatype.Decode[T](encoded)
	if err != nil {
		return reply[R]{Err: textOf(err)}
	}
	result, err := p.f(p.ctx, task)
	if err != nil {
		return reply[R]{Err: textOf(err)}
	}
	value, err := datatype.Encode(result)
	return reply[R]{Value: value, Err: textOf(err)}
}

func (p *pool[T, R]) quit(cause error) {
	if err := p.sendReply(reply[R]{Err: textOf(cause), Quit: true}); err != nil {
		p.giveUp(cause)
	}
}

func (p *pool[T, R]) sendReply(r reply[R]) error {
	r.Cancelled = textOf(context.Cause(p.ctx))
	return comm.SendValue(p.messages, p.comm, r, 0, replyTag)
}

// textOf keeps an error with an empty text distinct from no error.
func textOf(err error) *string {
	if err == nil {
		return nil
	}
	return new(err.Error())
}
