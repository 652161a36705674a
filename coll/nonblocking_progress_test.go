package coll_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// until makes no call of the library's, and reports whether a condition came to hold in good time.
func until(holds func() bool) bool {
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(100 * time.Microsecond) {
		if time.Now().After(limit) {
			return false
		}
	}
	return true
}

func TestDstIsFinishedWithNoFurtherCall(t *testing.T) {
	if jobtest.Race {
		t.Skip("it reads the buffers of pending calls")
	}
	for name, start := range map[string]func(c *comm.Comm, dst, src []int64) comm.Request{
		"Iallreduce": func(c *comm.Comm, dst, src []int64) comm.Request { return coll.Iallreduce(c, dst, src, coll.Max) },
		"Ialltoall":  coll.Ialltoall[int64],
		"Iallgather": func(c *comm.Comm, dst, src []int64) comm.Request {
			return coll.Iallgather(c, dst, src[:len(src)/c.Size()])
		},
		"IreduceScatter": func(c *comm.Comm, dst, src []int64) comm.Request {
			return coll.IreduceScatter(c, dst, slices.Repeat(src, c.Size()), coll.Max)
		},
		"Ireduce": func(c *comm.Comm, dst, src []int64) comm.Request {
			if c.Rank() != 1 {
				copy(dst, src)
			}
			return coll.Ireduce(c, dst, src, coll.Max, 1)
		},
		"Ibcast": func(c *comm.Comm, dst, src []int64) comm.Request {
			if c.Rank() == 1 {
				copy(dst, src)
			}
			return coll.Ibcast(c, dst, 1)
		},
	} {
		for i, layout := range []string{"AA", "AB", "AAB"} {
			var finished [2]atomic.Int32
			conformance.Job{Layout: layout, Timed: i%2 == 0}.Test(t, func(ctx context.Context, c *comm.Comm) error {
				for round, n := range []int{c.Size(), 300 * c.Size()} {
					dst, filled := make([]int64, n), 0
					request := start(c, dst, slices.Repeat([]int64{7}, n))
					if !until(func() bool {
						for filled < n && atomic.LoadInt64(&dst[filled]) == 7 {
							filled++
						}
						return filled == n
					}) {
						return fmt.Errorf("%s filled %d elements of %d", name, filled, n)
					}
					finished[round].Add(1)
					until(func() bool { return int(finished[round].Load()) == c.Size() }) // a rank that waits would help the rest
					if _, err := request.Wait(ctx); err != nil {
						return err
					}
				}
				return nil
			})
		}
	}
}

// The root of the first comes only once the other ranks have finished those behind it.
func TestLaterSmallOnesFinishWhileAnEarlierOneCannot(t *testing.T) {
	const absent = 2
	for _, layout := range []string{"AAA", "AAB", "ABC"} {
		for _, n := range []int{1, 3000} {
			var overtaken sync.WaitGroup
			overtaken.Add(2)
			conformance.Job{Layout: layout}.Test(t, func(ctx context.Context, c *comm.Comm) (err error) {
				if c.Rank() == absent {
					overtaken.Wait()
				}
				first, later := slices.Repeat([]int{c.Rank()}, n), slices.Repeat([]int{c.Rank()}, board.Channels-1)
				held := coll.Ibcast(c, first, absent)
				var requests []comm.Request
				for i := range later {
					requests = append(requests, coll.Ibcast(c, later[i:i+1], 0))
				}
				if err = comm.WaitAll(ctx, requests...); c.Rank() != absent {
					if _, done, _ := held.Test(); done {
						err = errors.Join(err, errors.New("the first finished without its root"))
					}
					overtaken.Done()
				}
				if err = errors.Join(err, comm.WaitAll(ctx, held)); err == nil && (first[n-1] != absent || slices.Max(later) != 0) {
					return fmt.Errorf("got %d and %v", first[n-1], later)
				}
				return err
			})
		}
	}
}

// Each rank waits for what the other will never send, so only asking can show the mismatch.
func TestOneThatIsOnlyTestedReportsAMismatch(t *testing.T) {
	for name, start := range map[string]func(c *comm.Comm) comm.Request{
		"Ibcast(1 × int":    func(c *comm.Comm) comm.Request { return coll.Ibcast(c, ints(1), 1-c.Rank()) },
		"Ibcast(3000 × int": func(c *comm.Comm) comm.Request { return coll.Ibcast(c, ints(3000), 1-c.Rank()) },
		"Iallreduce(3000 × int": func(c *comm.Comm) comm.Request {
			buf := ints([]int{1, 3000}[c.Rank()])
			return coll.Iallreduce(c, buf, buf, coll.Sum)
		},
	} {
		for _, job := range []conformance.Job{{Layout: "AA"}, {Layout: "AB"}, {Layout: "AA", Timed: true}, {Layout: "AB", Timed: true}} {
			job.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
				return wantError(poll(ctx, start(c)), comm.ErrMismatch, "at collective 1 of", name)
			}))
		}
	}
}

// collectiveGoroutines counts those that belong to non-blocking collectives, pending or over.
func collectiveGoroutines() (n int) {
	buf := make([]byte, 4<<20)
	for stack := range strings.SplitSeq(string(buf[:runtime.Stack(buf, true)]), "\n\n") {
		if strings.Contains(stack, "collective.(*coroutine)") || strings.Contains(stack, "collective.(*series)") {
			n++
		}
	}
	return n
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	// leave finishes collectives on every channel, and has rank 0 start as many that cannot finish.
	leave := func(ctx context.Context, c *comm.Comm) error {
		start := func() (requests []comm.Request) {
			for range board.Channels + 1 {
				requests = append(requests, coll.Ibarrier(c))
			}
			return append(requests, coll.Iallreduce(c, ints(600), ints(600), coll.Sum), coll.Start(c, coll.Barrier))
		}
		if err := comm.WaitAll(ctx, start()...); err != nil || c.Rank() != 0 {
			return err
		}
		if _, _, _ = start()[board.Channels+2].Test(); collectiveGoroutines() == 0 { // which lets it give them up
			return errors.New("the test does not recognize the goroutines")
		}
		return nil
	}
	noneLeft := func() bool { return collectiveGoroutines() == 0 }
	for _, layout := range []string{"AA", "AB"} {
		var both sync.WaitGroup
		both.Add(2)
		conformance.Job{Layout: layout}.Test(t, func(ctx context.Context, world *comm.Comm) error {
			defer both.Wait() // a rank that left sooner would fail calls that the other had yet to give up
			defer both.Done()
			c, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			if err := errors.Join(leave(ctx, c), coll.Barrier(ctx, world), c.Close()); err != nil {
				return err
			}
			if !until(noneLeft) {
				return fmt.Errorf("closing a duplicate left %d goroutines", collectiveGoroutines())
			}
			return errors.Join(coll.Barrier(ctx, world), leave(ctx, world))
		})
		if !until(noneLeft) {
			t.Fatalf("on %s, closing the world left %d goroutines", layout, collectiveGoroutines())
		}
	}
}

// A countingContext shows how often a waiting call wakes, since that asks it each time before it sleeps again.
type countingContext struct {
	context.Context
	asked *atomic.Int64
	first func()
}

func (c countingContext) Err() error {
	c.asked.Add(1)
	c.first()
	return c.Context.Err()
}

// If each end woke every waiter, each would wake half as often as there are waiters.
func TestAnEndWakesOnlyItsOwnWaiter(t *testing.T) {
	const mostEach = 20
	calls := jobtest.Rounds(1000, 16_000)
	var asked atomic.Int64
	var waiting sync.WaitGroup
	waiting.Add(calls)
	conformance.Job{Layout: "AA"}.Test(t, func(ctx context.Context, c *comm.Comm) error {
		sums, errs := slices.Repeat([]int{1}, calls), make([]error, calls)
		if c.Rank() == 1 {
			waiting.Wait()
		}
		var waiters sync.WaitGroup
		for i := range calls {
			request := coll.Iallreduce(c, sums[i:i+1], sums[i:i+1], coll.Sum)
			if c.Rank() == 1 { // one at a time, so that they end apart
				_, errs[i] = request.Wait(ctx)
			} else {
				waiters.Go(func() { _, errs[i] = request.Wait(countingContext{ctx, &asked, sync.OnceFunc(waiting.Done)}) })
			}
		}
		waiters.Wait()
		if slices.Min(sums) != 2 || slices.Max(sums) != 2 {
			errs = append(errs, errors.New("a sum is wrong"))
		}
		return errors.Join(errs...)
	})
	t.Logf("%d waiters asked their contexts %d times", calls, asked.Load())
	if asked.Load() > int64(mostEach*calls) {
		t.Errorf("want at most %d times each", mostEach)
	}
}
