package promises

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestCancelledSendKeepsOrder(t *testing.T) {
	t.Parallel()
	for _, via := range transports {
		t.Run(via.name, func(t *testing.T) {
			t.Parallel()
			cancelEveryWay(t, via.processes, offered, func(*rank) {})
		})
	}
}

func TestCancelledEmptySendFailsOrArrivesButNotBoth(t *testing.T) {
	t.Parallel()
	cancelEveryWay(t, processes{layout: "AB"}, 0, func(r *rank) {
		unread := r.dup()
		r.flood(unread, 4096)
		r.flood(unread, 0)
	})
}

// A cancellation is one way for rank 0 to cancel a send to rank 1.
type cancellation struct {
	size    int
	stopped bool // the receiver, meanwhile
	posted  int  // receives, beforehand
	ended   bool // the context, beforehand
	// How many other messages follow while the send waits, and how many just after it returns.
	during, after int
}

func cancelEveryWay(t *testing.T, p processes, size int, prepare func(*rank)) {
	for _, receiver := range []struct {
		name           string
		stopped        bool
		posted, rounds int
	}{
		{"stopped", true, 3, jobtest.Rounds(1, 3)},
		{"stopped-with-no-receive", true, 0, 3},
		{"running", false, 3, 300},
	} {
		t.Run(receiver.name, func(t *testing.T) {
			if !receiver.stopped || receiver.posted == 0 {
				jobtest.SkipUnlessThorough(t)
			}
			t.Parallel()
			p.run(t, func(r *rank) {
				c, pids := r.dup(), r.processIDs()
				prepare(r)
				for range receiver.rounds {
					for _, x := range []cancellation{{ended: true}, {}, {after: 2}, {during: 1, after: 1}, {during: 2}} {
						x.size, x.stopped, x.posted = size, receiver.stopped, receiver.posted
						if r.id == 0 {
							x.send(r, c, pids[1])
						} else {
							x.receive(r, c)
						}
						ok(coll.Barrier(r.ctx, c))
					}
				}
			})
		})
	}
}

// The cancelled message has tag 0, and these many follow it in the end.
const followers = 3

func (x cancellation) send(r *rank, c *comm.Comm, receiver int) {
	defer x.explain()
	var sends []comm.Request
	follow := func(n int) {
		for range n {
			tag := len(sends) + 1
			sends = append(sends, comm.Isend(c, message(small, tag), 1, tag))
		}
	}
	r.barrier()
	if x.stopped {
		r.stop(receiver)
	}

	inner, cancel := context.WithCancel(r.ctx)
	if x.ended {
		cancel()
	}
	ctx, buf := &watchedContext{Context: inner, consulted: make(chan struct{})}, message(x.size, 0)
	result := background(func() error {
		defer ctx.note()
		return comm.Send(ctx, c, buf, 1, 0)
	})
	<-ctx.consulted
	follow(x.during)
	cancel()
	err := result()
	if err != nil {
		fails(err, context.Canceled)
	}
	clear(buf)
	follow(x.after)

	resume(receiver)
	must(coll.BcastValue(r.ctx, r.world, err == nil, 0))
	r.barrier()
	follow(followers - len(sends))
	ok(comm.WaitAll(r.ctx, sends...))
}

func (x cancellation) receive(r *rank, c *comm.Comm) {
	defer x.explain()
	var bufs [][]byte
	var receives []comm.Request
	post := func() {
		buf := make([]byte, offered)
		bufs, receives = append(bufs, buf), append(receives, comm.Irecv(c, buf, 0, comm.AnyTag))
	}
	for range x.posted {
		post()
	}
	r.barrier()
	due := must(coll.BcastValue(r.ctx, r.world, false, 0))
	r.barrier()
	for i, next := 0, 1; next <= followers; i++ {
		if i == len(receives) {
			post()
		}
		// The send has no order with those that another goroutine made while it waited.
		status := must(receives[i].Wait(r.ctx))
		if due && (status.Tag == 0 || next > x.during) {
			verify(status, bufs[i], x.size, 0)
			due = false
		} else {
			verify(status, bufs[i], small, next)
			next++
		}
	}
	status, found, err := comm.TryProbe(c, 0, comm.AnyTag)
	check(err == nil && !found, "after the last message: %+v, %v", status, err)
}

// explain is deferred, to say which cancellation a check failed in.
func (x cancellation) explain() {
	if failure := recover(); failure != nil {
		panic(fmt.Sprintf("%+v: %v", x, failure))
	}
}

// A watchedContext shows when a call has begun to wait on it. By then a send
// has been offered.
type watchedContext struct {
	context.Context
	once      sync.Once
	consulted chan struct{}
}

func (c *watchedContext) note() { c.once.Do(func() { close(c.consulted) }) }

func (c *watchedContext) Done() <-chan struct{} {
	c.note()
	return c.Context.Done()
}
