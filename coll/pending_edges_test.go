package coll_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/board"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

func TestLeavingWithSeveralPendingIsNoMismatch(t *testing.T) {
	for _, layout := range []string{"AA", "AB"} {
		left := make(chan struct{})
		commtest.Try(t, layout, func(ctx context.Context, c *comm.Comm) error {
			buf := make([]float64, 1<<20)
			if c.Rank() == 1 {
				defer close(left)
				coll.Iallreduce(c, buf, buf, coll.Sum)
				coll.Ibarrier(c)
				return c.Close()
			}
			<-left
			err := comm.WaitAll(ctx, coll.Iallreduce(c, buf, buf, coll.Sum), coll.Ibarrier(c))
			if errors.Is(err, comm.ErrMismatch) || !errors.Is(err, comm.ErrPeerGone) {
				t.Errorf("%s: %v", layout, err)
			}
			return nil
		})
	}
}

func TestClosingTheWorldDuringAStepEndsTheCollective(t *testing.T) {
	const moment = 15 * time.Millisecond // any other timing must work too
	begun, inStep, over := make(chan struct{}), make(chan struct{}), make(chan struct{})
	commtest.Try(t, "AA", func(ctx context.Context, c *comm.Comm) error {
		var once sync.Once
		slow := coll.NewOp(func(a, b int) int {
			if c.Rank() == 0 {
				once.Do(func() {
					close(inStep)
					time.Sleep(4 * moment) // so that Close comes meanwhile
				})
			}
			return a + b
		}, true)
		buf := make([]int, 1<<18)
		if c.Rank() == 1 {
			<-begun
			err := comm.WaitAll(ctx, coll.Iallreduce(c, buf, buf, slow))
			<-over
			return err
		}
		defer close(over)
		sum := coll.Iallreduce(c, buf, buf, slow)
		close(begun)
		<-inStep // on the progress goroutine
		ended := make(chan error, 1)
		go func() { ended <- comm.WaitAll(context.Background(), sum) }()
		time.Sleep(moment) // so that it parks
		_ = c.Close()
		if err := <-ended; err != nil && !errors.Is(err, comm.ErrClosed) {
			t.Error(err)
		}
		return nil
	})
}

func TestTheContextOfAnEarlierStartMayWaitForALaterOne(t *testing.T) {
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		var kept context.Context
		if err := comm.WaitAll(ctx, coll.Start(c, func(ctx context.Context, _ *comm.Comm) error { kept = ctx; return nil })); err != nil {
			return err
		}
		running, release := make(chan struct{}), make(chan struct{})
		second := coll.Start(c, func(context.Context, *comm.Comm) error { close(running); <-release; return nil })
		<-running
		brief, cancel := context.WithTimeout(kept, time.Millisecond)
		defer cancel()
		if err := comm.WaitAll(brief, second); !errors.Is(err, context.DeadlineExceeded) {
			t.Error(err)
		}
		close(release)
		return comm.WaitAll(ctx, second)
	})
}

func TestASmallIalltoallThroughCarriersFitsItsChannel(t *testing.T) {
	job := conformance.Job{Layout: strings.Repeat("A", 128) + "BB", Sizes: engine.DefaultSizes, Timed: true}
	job.Test(t, func(ctx context.Context, c *comm.Comm) error {
		n := board.ChannelUpTo(engine.DefaultSizes.StageSlot) / c.Size() * c.Size()
		return comm.WaitAll(ctx, coll.Ialltoall(c, make([]byte, n), make([]byte, n)))
	})
}
