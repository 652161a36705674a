package coll_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

// on calls f on a new goroutine, which is locked to its thread or not.
func on(locked bool, f func() error) error {
	result := make(chan error)
	go func() {
		err := errors.New("the calling goroutine exited")
		defer func() { result <- err }()
		if locked {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
		}
		err = f()
	}()
	return <-result
}

// poll gets a request's result without ever waiting for it.
func poll(ctx context.Context, request comm.Request) error {
	for ; ctx.Err() == nil; runtime.Gosched() {
		if _, done, err := request.Test(); done {
			return err
		}
	}
	return ctx.Err()
}

// An ending gets the results of pending collectives.
type ending func(context.Context, *comm.Comm, []comm.Request) error

var endings = map[string]ending{
	"Wait": func(ctx context.Context, _ *comm.Comm, requests []comm.Request) (err error) {
		for _, request := range slices.Backward(requests) {
			err = errors.Join(err, errorOf(request.Wait(ctx)))
		}
		return err
	},
	"WaitAny": func(ctx context.Context, _ *comm.Comm, requests []comm.Request) (err error) {
		for i := 0; i >= 0 && err == nil; {
			i, _, err = comm.WaitAny(ctx, requests...)
		}
		return err
	},
	"Barrier": func(ctx context.Context, c *comm.Comm, requests []comm.Request) error {
		return errors.Join(coll.Barrier(ctx, c), comm.WaitAll(ctx, requests...))
	},
	"Close": func(ctx context.Context, c *comm.Comm, requests []comm.Request) error {
		err := c.Close()
		for done := range comm.WaitEach(ctx, requests...) {
			err = errors.Join(err, wantError(done.Err, comm.ErrClosed))
		}
		return err
	},
}

// locks says, for each stage of a collective's life, whether a locked goroutine makes the call.
type locks struct{ start, test, testAgain, end bool }

// passAround has rank 0 start and test collectives before rank 1 comes, if it ever does.
func passAround(ctx context.Context, world *comm.Comm, locked locks, end ending, peerComes bool) error {
	c, err := world.Dup(ctx) // so that its coroutines are new
	if err != nil {
		return err
	}
	defer on(!locked.end, c.Close)
	small, large, inner := []int{1}, slices.Repeat([]int{1}, 600), []int{1}
	var requests []comm.Request
	start := func() error {
		requests = []comm.Request{
			coll.Iallreduce(c, small, small, coll.Sum),
			coll.Iallreduce(c, large, large, coll.Sum),
			coll.Start(c, func(ctx context.Context, c *comm.Comm) error {
				return comm.WaitAll(ctx, coll.Iallreduce(c, inner, inner, coll.Sum))
			}),
		}
		return nil
	}
	test := func() (err error) {
		for i := 0; i < len(requests) && err == nil; i++ {
			var done bool
			if _, done, err = requests[i].Test(); done {
				requests[i] = comm.Request{}
			}
		}
		requests = slices.DeleteFunc(requests, func(r comm.Request) bool { return r == comm.Request{} })
		return err
	}
	if c.Rank() == 0 {
		err = errors.Join(on(locked.start, start), on(locked.test, test))
	}
	err = errors.Join(err, coll.Barrier(ctx, world))
	if c.Rank() == 1 && peerComes {
		err = errors.Join(err, on(locked.start, start), on(locked.test, test))
	}
	err = errors.Join(err, on(locked.testAgain, test))
	if c.Rank() == 0 || peerComes {
		err = errors.Join(err, on(locked.end, func() error { return end(ctx, c, requests) }))
	}
	if got := []int{small[0], large[0], large[len(large)-1], inner[0]}; peerComes && !slices.Equal(got, []int{2, 2, 2, 2}) {
		err = errors.Join(err, fmt.Errorf("the sums are %v", got))
	}
	return errors.Join(err, coll.Barrier(ctx, world))
}

// The runtime kills a process in which a locked goroutine resumes a coroutine that another made.
func TestLockedAndUnlockedGoroutinesInEveryOrder(t *testing.T) {
	for name, end := range endings {
		for _, job := range []conformance.Job{{Layout: "AA"}, {Layout: "AA", Timed: true}, {Layout: "AB"}} {
			job.Test(t, func(ctx context.Context, world *comm.Comm) error {
				if job.Timed { // so that a waiting call runs a Start's function itself
					ctx = context.WithoutCancel(ctx)
				}
				for bits := range 16 {
					locked := locks{bits&1 != 0, bits&2 != 0, bits&4 != 0, bits&8 != 0}
					if err := passAround(ctx, world, locked, end, name != "Close"); err != nil {
						return fmt.Errorf("ending in %s, locked %+v: %w", name, locked, err)
					}
				}
				return nil
			})
		}
	}
}

// A scene is rank 0's view of a collective whose operator is about to fail.
type scene struct {
	world, c *comm.Comm
	request  comm.Request
	called   chan struct{} // closed by the operator
}

// resumers are what a rank may be doing when its operator is called. Each returns the request's result.
var resumers = map[string]func(context.Context, scene) error{
	"waiting": func(ctx context.Context, s scene) error { return errorOf(s.request.Wait(ctx)) },
	"testing": func(ctx context.Context, s scene) error { return poll(ctx, s.request) },
	"behind it": func(ctx context.Context, s scene) error {
		if err := wantError(coll.Barrier(ctx, s.c), comm.ErrAborted); err != nil {
			return errors.New("the barrier did not fail as it should")
		}
		return errorOf(s.request.Wait(ctx))
	},
	"on another communicator": func(ctx context.Context, s scene) error {
		go func() {
			<-s.called
			_ = comm.Send(ctx, s.world, ints(1), 0, 0) // or the receive fails
		}()
		if _, err := comm.Recv(ctx, s.world, ints(1), 0, 0); err != nil {
			return errors.New("a receive on the world failed")
		}
		return errorOf(s.request.Wait(ctx))
	},
	"computing": func(ctx context.Context, s scene) error {
		<-s.called
		return errorOf(s.request.Wait(ctx))
	},
}

// A mishap is one way for rank 0's operator to fail.
type mishap struct {
	text   string // in the errors
	fail   func()
	resume func(context.Context, scene) error
	count  int
	first  int // the rank that starts first; if that is 1, the starting call may run the operator
	locked bool
}

func (m mishap) run(ctx context.Context, world *comm.Comm) error {
	c, err := world.Dup(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	s := scene{world: world, c: c, called: make(chan struct{})}
	announce := sync.OnceFunc(func() { close(s.called) })
	op := coll.NewOp(func(a, _ int) int {
		if c.Rank() == 0 {
			announce()
			m.fail()
		}
		return a
	}, true)
	bystander := []int{1}
	beside := coll.Iallreduce(world, bystander, bystander, coll.Sum)
	err = on(m.locked, func() (err error) {
		if c.Rank() != m.first {
			_, err = comm.Recv(ctx, world, ints(0), m.first, 1)
		}
		s.request = coll.Iallreduce(c, ints(m.count), ints(m.count), op)
		if c.Rank() == m.first {
			err = comm.Send(ctx, world, ints(0), 1-m.first, 1)
		}
		if c.Rank() == 0 {
			return errors.Join(err, wantText(m.resume(ctx, s), m.text))
		}
		if _, failure := s.request.Wait(ctx); failure != nil { // or it had all that it needed
			err = errors.Join(err, wantError(failure, comm.ErrAborted, "rank 0", m.text))
		}
		return err
	})
	err = errors.Join(err, wantError(coll.Barrier(ctx, c), comm.ErrAborted, m.text), comm.WaitAll(ctx, beside))
	if bystander[0] != 2 {
		err = errors.Join(err, fmt.Errorf("a sum on the world is %d", bystander[0]))
	}
	return errors.Join(err, coll.Barrier(ctx, world))
}

func TestAFailingOperatorSparesLockedAndUnlockedResumers(t *testing.T) {
	for text, fail := range map[string]func(){"panic: boom": func() { panic("boom") }, "goroutine exited": runtime.Goexit} {
		for name, resume := range resumers {
			for _, job := range []conformance.Job{{Layout: "AA", Timed: true}, {Layout: "AB"}} {
				job.Test(t, func(ctx context.Context, world *comm.Comm) error {
					for bits := range 8 {
						m := mishap{text, fail, resume, []int{1, 600}[bits&1], bits >> 1 & 1, bits&4 != 0}
						if err := m.run(ctx, world); err != nil {
							return fmt.Errorf("%s while %s; %d elements, rank %d first, locked %v: %w", text, name, m.count, m.first, m.locked, err)
						}
					}
					return nil
				})
			}
		}
	}
}
