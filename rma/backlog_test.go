package rma_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/rma"
)

// behindAGate runs f on rank 0, with a gate on the data that it puts or gets. Rank 1's part is n sevens.
func behindAGate(t *testing.T, put bool, n int, f func(context.Context, *rma.Window[byte], *sync.Mutex) error) {
	var gate sync.Mutex
	option := gated(&gate, 1, 0)
	if put {
		option = gated(&gate, 0, 1)
	}
	job := conformance.Job{Layout: "AB", Sizes: engine.DefaultSizes, Options: []inprocess.Option{option}}
	job.Test(t, func(ctx context.Context, c *comm.Comm) error {
		w, err := rma.New[byte](ctx, c, n*c.Rank())
		if err != nil {
			return err
		}
		if c.Rank() == 0 {
			if err = w.Put(ctx, bytes.Repeat([]byte{7}, n), 1, 0); err == nil {
				err = f(ctx, w, &gate)
			}
		}
		return errors.Join(err, w.Sync(ctx), w.Close(ctx))
	})
}

func TestRequestsThatWaitForALinkAreNotCopied(t *testing.T) {
	const size, count = 64 << 10, 512
	for _, put := range []bool{false, true} {
		behindAGate(t, put, size*count, func(ctx context.Context, w *rma.Window[byte], gate *sync.Mutex) error {
			buf, start, want := make([]byte, size*count), w.Iget, byte(7)
			if put {
				start, want = w.Iput, 0
			}
			var before, after runtime.MemStats
			var requests []comm.Request
			runtime.ReadMemStats(&before)
			gate.Lock()
			for at := 0; at < len(buf); at += size {
				requests = append(requests, start(buf[at:][:size], 1, at))
			}
			gate.Unlock()
			err := comm.WaitAll(ctx, requests...)
			runtime.ReadMemStats(&after)
			if put {
				err = errors.Join(err, w.Get(ctx, buf, 1, 0))
			}
			if err != nil || bytes.Count(buf, []byte{want}) != len(buf) {
				return errors.Join(err, errors.New("the data is wrong"))
			}
			if used := after.TotalAlloc - before.TotalAlloc; used > size*count/4 && !jobtest.Race { // whose guards are copies
				return fmt.Errorf("with put %v, %d bytes were allocated to move %d", put, used, len(buf))
			}
			return nil
		})
	}
}

func TestAGetThatIsGivenUpLetsGoOfItsBuffer(t *testing.T) {
	for _, size := range []int{100, 1 << 20} {
		behindAGate(t, false, size, func(ctx context.Context, w *rma.Window[byte], gate *sync.Mutex) error {
			brief, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
			defer cancel()
			abandoned, got := make([]byte, size), make([]byte, size)
			gate.Lock()
			err := wantError(w.Get(brief, abandoned, 1, 0), context.DeadlineExceeded)
			gate.Unlock()
			if err := errors.Join(err, w.Get(ctx, got, 1, 0)); err != nil || slices.Min(got) != 7 || slices.Max(abandoned) != 0 {
				return fmt.Errorf("of %d bytes: the next got %d, the abandoned buffer has %d: %v", size, slices.Min(got), slices.Max(abandoned), err)
			}
			return nil
		})
	}
}
