package rma_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/rma"
)

var errOutOfPaper = errors.New("out of paper")

// waitsForRank1 are calls that cannot end without it.
var waitsForRank1 = map[string]func(context.Context, *comm.Comm, *rma.Window[int]) error{
	"Barrier": func(ctx context.Context, c *comm.Comm, _ *rma.Window[int]) error { return coll.Barrier(ctx, c) },
	"Sync":    func(ctx context.Context, _ *comm.Comm, w *rma.Window[int]) error { return w.Sync(ctx) },
	"Recv": func(ctx context.Context, c *comm.Comm, _ *rma.Window[int]) error {
		return errorOf(comm.Recv(ctx, c, []int{0}, 1, 0))
	},
}

func TestADeferredCloseDoesNotHideAnError(t *testing.T) {
	for name, wait := range waitsForRank1 {
		for _, layout := range []string{"AAA", "AB", "AABBC", "ABCDEFG"} {
			run := func(ctx context.Context, c *comm.Comm) error {
				w, err := rma.New[int](ctx, c, 1)
				if err != nil {
					return err
				}
				defer w.Close(ctx)
				if c.Rank() == 1 {
					return errOutOfPaper
				}
				return wait(ctx, c, w)
			}
			if err := (conformance.Job{Layout: layout}).Run(run); fmt.Sprint(err) != "rank 1: out of paper" {
				t.Errorf("in %s on %s: %v", name, layout, err)
			}
			// Here rank 1 only closes its world, as one that called comm.Init might.
			for rank, err := range commtest.Try(t, layout, run) {
				if rank == 1 && err != errOutOfPaper || rank != 1 && !errors.Is(err, comm.ErrPeerGone) {
					t.Errorf("in %s on %s, with no abort: rank %d: %v", name, layout, rank, err)
				}
			}
		}
	}
}

func TestAPartServesTheOthersUntilAllHaveClosed(t *testing.T) {
	for _, layout := range layouts[1:] {
		var closed sync.WaitGroup
		closed.Add(len(layout) - 1)
		conformance.Job{Layout: layout}.Test(t, func(ctx context.Context, c *comm.Comm) error {
			w, err := rma.New[int](ctx, c, 5000)
			if err != nil {
				return err
			}
			w.Local()[4999] = c.Rank()
			if c.Rank() > 0 {
				defer closed.Done()
				return w.Close(ctx)
			}
			closed.Wait()
			for rank := 1; rank < c.Size(); rank++ {
				gone := errorOf(comm.Recv(ctx, c, []int{0}, rank, 0)) // so it is closing its world
				got := make([]int, 5000)
				err := errors.Join(wantError(gone, comm.ErrPeerGone), errorOf(rma.Add(ctx, w, rank, 4999, 10)), w.Get(ctx, got, rank, 0))
				if err != nil || got[4999] != rank+10 {
					return fmt.Errorf("got %d from rank %d, %v", got[4999], rank, err)
				}
			}
			return w.Close(ctx)
		})
	}
}

func TestAPartIsNotServedPastTheDeadlineOfClose(t *testing.T) {
	commtest.RunHosts(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		w, err := rma.New[int](ctx, c, 1)
		if err != nil {
			return err
		}
		if c.Rank() == 1 {
			brief, cancel := context.WithTimeout(ctx, time.Millisecond)
			defer cancel()
			return errors.Join(w.Close(brief), coll.Barrier(ctx, c))
		}
		for err == nil {
			_, err = rma.Add(ctx, w, 1, 0, 1)
		}
		return errors.Join(wantError(err, comm.ErrAborted, "rank 1", "deadline"), wantError(w.Close(ctx), comm.ErrAborted), coll.Barrier(ctx, c))
	})
}

func TestCloseEndsTheRequestsThatArePending(t *testing.T) {
	const n = 1 << 18
	withWindow(t, 2*n, func(ctx context.Context, c *comm.Comm, w *rma.Window[byte]) error {
		next := (c.Rank() + 1) % c.Size()
		requests := []comm.Request{w.Iget(make([]byte, n), next, 0), w.Iput(make([]byte, n), next, n)}
		if err := w.Close(ctx); err != nil {
			return err
		}
		for _, request := range requests {
			if _, done, err := request.Test(); !done || err != nil && !errors.Is(err, comm.ErrClosed) {
				return fmt.Errorf("a request gives %v, %v", done, err)
			}
		}
		return nil
	})
}

func TestASyncAgainstCloseNamesTheRank(t *testing.T) {
	for _, layout := range layouts[1:] {
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			w, err := rma.New[int](ctx, c, 1)
			if err != nil {
				return err
			}
			if c.Rank() != 1 {
				if err := w.Sync(ctx); !errors.Is(err, comm.ErrPeerGone) || !strings.Contains(err.Error(), "rank 1 has closed") {
					return fmt.Errorf("got %v", err)
				}
			}
			return errors.Join(w.Close(ctx), coll.Barrier(ctx, c))
		})
	}
}
