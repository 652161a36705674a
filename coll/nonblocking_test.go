package coll_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

var overlapLayouts = []string{"A", "AA", "AAAAA", "AB", "AABAB"}

// inlineAndNot runs f with a context that lets a waiting call do the work itself, and with one that does not.
func inlineAndNot(t *testing.T, layouts []string, f rankFunc) {
	t.Helper()
	for i, layout := range layouts {
		conformance.Job{Layout: layout, Timed: i%2 == 0}.Test(t, onDup(f))
		conformance.Job{Layout: layout, Timed: i%2 == 1}.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
			return f(context.WithoutCancel(ctx), c)
		}))
	}
}

func wantText(err error, text string) error {
	if err == nil || !strings.Contains(err.Error(), text) {
		return fmt.Errorf("got error %v, want one with %q", err, text)
	}
	return nil
}

// awkward returns floats whose sum depends on how it is grouped.
func awkward(seed, rank, n int) []float64 {
	random, values := rand.New(rand.NewPCG(uint64(seed), uint64(rank))), make([]float64, n)
	for i := range values {
		values[i] = math.Ldexp(random.NormFloat64(), random.IntN(40))
	}
	return values
}

func TestAHundredInFlightGiveTheBlockingCallsBits(t *testing.T) {
	inlineAndNot(t, overlapLayouts, func(ctx context.Context, c *comm.Comm) error {
		const calls = 100
		var got, want [calls][]float64
		var requests []comm.Request
		for i := range calls {
			got[i] = awkward(i, c.Rank(), []int{1, 0, 7, 3000, 20, 1, 500}[i%7])
			want[i] = slices.Clone(got[i])
			requests = append(requests, []func() comm.Request{
				func() comm.Request { return coll.Iallreduce(c, got[i], got[i], coll.Sum) },
				func() comm.Request { return coll.Ibcast(c, got[i], i%c.Size()) },
				func() comm.Request { return coll.Iallreduce(c, got[i], want[i], coll.Sum) },
				func() comm.Request { return coll.Ibarrier(c) },
				func() comm.Request {
					return coll.Start(c, func(ctx context.Context, c *comm.Comm) error { return coll.Scan(ctx, c, got[i], got[i], coll.Sum) })
				},
			}[i%5]())
		}
		for _, request := range slices.Backward(requests) {
			if _, err := request.Wait(ctx); err != nil {
				return err
			}
		}
		for i, buf := range want {
			var err error
			switch i % 5 {
			case 0, 2:
				err = coll.Allreduce(ctx, c, buf, buf, coll.Sum)
			case 1:
				err = coll.Bcast(ctx, c, buf, i%c.Size())
			case 4:
				err = coll.Scan(ctx, c, buf, buf, coll.Sum)
			}
			if err != nil || !slices.Equal(got[i], buf) {
				return errors.Join(err, fmt.Errorf("call %d differs from the blocking one", i))
			}
		}
		return nil
	})
}

func TestStartingInDifferentOrdersIsAMismatch(t *testing.T) {
	for _, n := range []int{1, 3000} {
		inlineAndNot(t, overlapLayouts[1:], func(ctx context.Context, c *comm.Comm) error {
			a, b := ints(n), ints(n+1)
			if c.Rank() == 1 {
				a, b = b, a
			}
			err := comm.WaitAll(ctx, coll.Iallreduce(c, a, a, coll.Sum), coll.Iallreduce(c, b, b, coll.Sum))
			return wantError(err, comm.ErrMismatch, "coll.Iallreduce: ", "at collective 1 of",
				fmt.Sprintf("called Iallreduce(%d × int", n), fmt.Sprintf("called Iallreduce(%d × int", n+1))
		})
	}
}

// Rank 0 makes no call at all until every other rank has its result.
func TestCollectivesMoveOnWhileTheProgramComputes(t *testing.T) {
	for _, layout := range overlapLayouts[1:] {
		for _, n := range []int{1, 5000} {
			var finished [3]sync.WaitGroup
			for i := range finished {
				finished[i].Add(len(layout) - 1)
			}
			conformance.Job{Layout: layout}.Test(t, func(ctx context.Context, c *comm.Comm) error {
				for i := range finished { // the first is expected to be waited for at once, and the later ones are not
					a, b := slices.Repeat([]int{1}, n), slices.Repeat([]int{c.Rank()}, n)
					requests := []comm.Request{coll.Iallreduce(c, a, a, coll.Sum)}
					if i == 1 {
						requests = append(requests, coll.Ibcast(c, b, 0), coll.Start(c, coll.Barrier))
					}
					if c.Rank() == 0 {
						finished[i].Wait()
					}
					err := comm.WaitAll(ctx, requests...)
					if c.Rank() != 0 {
						finished[i].Done()
					}
					if err != nil || a[n-1] != c.Size() || i == 1 && b[n-1] != 0 {
						return errors.Join(err, fmt.Errorf("round %d gave %d and %d", i, a[n-1], b[n-1]))
					}
				}
				return nil
			})
		}
	}
}

func TestABlockingCallQueuesBehindThem(t *testing.T) {
	inlineAndNot(t, overlapLayouts, func(ctx context.Context, c *comm.Comm) error {
		small, large := []int{1}, slices.Repeat([]int{1}, 3000)
		requests := []comm.Request{coll.Iallreduce(c, small, small, coll.Sum), coll.Iallreduce(c, large, large, coll.Sum)}
		if err := coll.Barrier(ctx, c); err != nil {
			return err
		}
		for i, request := range requests {
			if _, done, err := request.Test(); !done || err != nil {
				return fmt.Errorf("after the barrier, request %d gives %v, %v", i, done, err)
			}
		}
		if small[0] != c.Size() || large[2999] != c.Size() {
			return fmt.Errorf("got %d and %d", small[0], large[2999])
		}
		return nil
	})
}

func TestNeitherCancelNorATimeoutWithdrawsOne(t *testing.T) {
	for _, layout := range []string{"AA", "AB"} {
		for _, n := range []int{1, 3000} {
			gaveUp := make(chan struct{})
			conformance.Job{Layout: layout}.Test(t, func(ctx context.Context, c *comm.Comm) error {
				if c.Rank() == 1 {
					<-gaveUp
				}
				buf := slices.Repeat([]int{1}, n)
				request := coll.Iallreduce(c, buf, buf, coll.Sum)
				var early error
				if c.Rank() == 0 {
					request.Cancel()
					brief, cancel := context.WithTimeout(ctx, time.Millisecond)
					defer cancel()
					early = wantError(errorOf(request.Wait(brief)), context.DeadlineExceeded, "comm.Wait")
					close(gaveUp)
				}
				if _, err := request.Wait(ctx); err != nil || buf[n-1] != 2 {
					return fmt.Errorf("got %d, %v", buf[n-1], err)
				}
				return errors.Join(early, wantError(errorOf(request.Wait(ctx)), comm.ErrInvalid))
			})
		}
	}
}

func TestCancellingACallThatQueuesBreaksTheCommunicator(t *testing.T) {
	conformance.Job{Layout: "AA"}.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 1 {
			return wantError(errorOf(comm.Recv(ctx, c, ints(1), 0, 0)), comm.ErrAborted, "deadline exceeded")
		}
		request := coll.Ibarrier(c)
		brief, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		return errors.Join(wantError(coll.Barrier(brief, c), context.DeadlineExceeded), wantError(errorOf(request.Wait(ctx)), comm.ErrAborted))
	}))
}

func TestClosingFailsThoseThatArePending(t *testing.T) {
	inlineAndNot(t, []string{"AA", "AB"}, func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 1 {
			return nil
		}
		requests := []comm.Request{coll.Ibarrier(c), coll.Iallreduce(c, ints(3000), ints(3000), coll.Sum), coll.Start(c, coll.Barrier)}
		err := c.Close()
		for done := range comm.WaitEach(ctx, requests...) {
			err = errors.Join(err, wantError(done.Err, comm.ErrClosed, []string{"coll.Ibarrier", "coll.Iallreduce", "coll.Start"}[done.Index]))
		}
		return err
	})
}

func TestStartPassesOnAFailureOfItsFunction(t *testing.T) {
	errOwn := fmt.Errorf("out of paper: %w", context.Canceled)
	for text, fail := range map[string]func() error{
		"out of paper": func() error { return errOwn },
		"panic: jam":   func() error { panic("jam") },
	} {
		inlineAndNot(t, []string{"AA", "AAB"}, func(ctx context.Context, c *comm.Comm) error {
			_, err := coll.Start(c, func(ctx context.Context, c *comm.Comm) error {
				if c.Rank() == 1 {
					coll.Ibarrier(c)
					return fail()
				}
				return errors.Join(comm.WaitAll(ctx, coll.Ibarrier(c)), coll.Barrier(ctx, c))
			}).Wait(ctx)
			if c.Rank() == 1 && text == "out of paper" {
				return wantError(err, errOwn, "coll.Start: ")
			} else if c.Rank() == 1 {
				return wantText(err, text)
			}
			return wantError(err, comm.ErrAborted, "rank 1", text)
		})
	}
}

func TestStartSurvivesTheExitOfItsGoroutine(t *testing.T) {
	conformance.Job{Layout: "A"}.Test(t, func(ctx context.Context, c *comm.Comm) error {
		first := coll.Start(c, func(context.Context, *comm.Comm) error { runtime.Goexit(); return nil })
		err := errorOf(coll.Ibarrier(c).Wait(ctx))
		return errors.Join(wantError(err, comm.ErrAborted, "exited"), wantText(errorOf(first.Wait(ctx)), "coll.Start: its goroutine exited"))
	})
}

func TestAnErrorThatAllShareLeavesTheCommunicatorWhole(t *testing.T) {
	inlineAndNot(t, []string{"AA", "AAB"}, func(ctx context.Context, c *comm.Comm) error {
		_, err := coll.Start(c, func(ctx context.Context, c *comm.Comm) error {
			return errorOf(hierarchy.Share(ctx, c, 1, func([]int) error { return fs.ErrNotExist }))
		}).Wait(ctx)
		return errors.Join(wantError(err, fs.ErrNotExist), coll.Barrier(ctx, c))
	})
}

func TestAnErrorThatOnlySomeShareBreaksIt(t *testing.T) {
	inlineAndNot(t, []string{"AA", "AB"}, func(ctx context.Context, c *comm.Comm) error {
		alone, err := c.Split(ctx, c.Rank(), 0)
		if err != nil {
			return err
		}
		_, err = coll.Start(c, func(ctx context.Context, c *comm.Comm) error {
			if c.Rank() == 0 {
				return coll.Barrier(ctx, c)
			}
			return errorOf(hierarchy.Share(ctx, alone, 1, func([]int) error { return fs.ErrNotExist }))
		}).Wait(ctx)
		return wantError(err, []error{comm.ErrAborted, fs.ErrNotExist}[c.Rank()], fs.ErrNotExist.Error())
	})
}

func TestStartNestsAndItsCommunicatorOutlivesIt(t *testing.T) {
	inlineAndNot(t, overlapLayouts, func(ctx context.Context, c *comm.Comm) error {
		var kept, derived *comm.Comm
		_, err := coll.Start(c, func(ctx context.Context, c *comm.Comm) error {
			return comm.WaitAll(ctx, coll.Start(c, func(ctx context.Context, c *comm.Comm) (err error) {
				kept = c
				derived, err = c.Dup(ctx)
				return err
			}))
		}).Wait(ctx)
		if err != nil {
			return err
		}
		buf := slices.Repeat([]int{1}, 3000)
		pending := coll.Iallreduce(c, buf, buf, coll.Sum)
		count, err := coll.AllreduceValue(ctx, kept, 1, coll.Sum) // behind the pending one
		if err := errors.Join(err, comm.WaitAll(ctx, pending), coll.Barrier(ctx, derived)); err != nil || count != c.Size() || buf[0] != count {
			return fmt.Errorf("got %d and %d, %v", count, buf[0], err)
		}
		return nil
	})
}

func TestACallThatWouldWaitForItsOwnStartFails(t *testing.T) {
	for _, nested := range []bool{false, true} {
		for _, call := range []rankFunc{
			coll.Barrier,
			func(ctx context.Context, c *comm.Comm) error { return comm.WaitAll(ctx, coll.Ibarrier(c)) },
		} {
			inlineAndNot(t, []string{"A", "AB"}, func(ctx context.Context, outer *comm.Comm) error {
				f := func(context.Context, *comm.Comm) error { return call(ctx, outer) }
				if inner := f; nested {
					f = func(ctx context.Context, c *comm.Comm) error { return comm.WaitAll(ctx, coll.Start(c, inner)) }
				}
				return wantText(comm.WaitAll(ctx, coll.Start(outer, f)), "would wait for the coll.Start that it is in")
			})
		}
	}
}
