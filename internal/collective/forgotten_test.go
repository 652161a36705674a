package collective_test

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

func TestChunksInThePipeAreNoMismatch(t *testing.T) {
	var sent atomic.Bool
	posted := make(chan struct{})
	neverStall := func(c *collective.Config) { c.Timing.Stall = time.Hour }
	job := conformance.Job{Layout: "AA", Forced: "messages", Sizes: engine.DefaultSizes, Chunked: true, Options: []inprocess.Option{neverStall}}
	job.Test(t, func(ctx context.Context, c *comm.Comm) error {
		buf, inner := make([]byte, 256<<10), (*collective.Comm)(c)
		if c.Rank() == 0 {
			<-posted
		}
		large := coll.Ibcast(c, buf, 0)
		if e := inner.Messages().Engine; c.Rank() == 1 {
			e.Lock()
			for close(posted); !sent.Load(); runtime.Gosched() {
				e.PollLocked() // copies no chunk
			}
			for inner.StallLocked(); !inner.AnsweredLocked(); runtime.Gosched() {
				e.PollLocked()
			}
			e.Unlock()
		}
		err := comm.WaitAll(ctx, large)
		for i := 0; i < 70 && err == nil; i++ {
			err = coll.Bcast(ctx, c, buf[:1], 0)
		}
		if sent.Store(true); err != nil {
			return err
		}
		return coll.Barrier(ctx, c)
	})
}
