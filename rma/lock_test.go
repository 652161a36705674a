package rma

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
)

const twoBlocks = blockSize/8 + 100 // in elements of 8 bytes

// atomicCalls each add 1 to the first element of rank 0, which must be 0 for the swap.
func atomicCalls(ctx context.Context, w *Window[int64]) error {
	_, swapped := CompareAndSwap(ctx, w, 0, 0, 0, 1)
	_, added := Add(ctx, w, 0, 0, 1)
	ones := slices.Repeat([]int64{1}, twoBlocks)
	return errors.Join(swapped, added, Accumulate(ctx, w, ones[:2], 0, 0), Accumulate(ctx, w, ones, 0, 0))
}

func sumsAreExact[T word](t *testing.T) {
	const n, rounds = 40_001, 20
	for _, layout := range []string{"AAA", "AABC"} {
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			w, err := New[T](ctx, c, n)
			if err != nil {
				return err
			}
			// Until this rank's long calls end, it makes short ones on the first few elements.
			const few = 8
			ones, finished := slices.Repeat([]T{1}, n), make(chan struct{})
			var adder sync.WaitGroup
			var short int
			var shortErr error
			adder.Go(func() {
				for ; shortErr == nil && short < 1<<16; short++ { // a float32 must hold the total
					select {
					case <-finished:
						return
					default:
					}
					_, shortErr = Add(ctx, w, 0, 0, 1)
					shortErr = cmp.Or(shortErr, Accumulate(ctx, w, ones[1:few], 0, 1))
				}
			})
			for i := 0; i < rounds && err == nil; i++ {
				err = Accumulate(ctx, w, ones, 0, 0)
			}
			close(finished)
			adder.Wait()
			total, sumErr := coll.AllreduceValue(ctx, c, short, coll.Sum)
			if err := cmp.Or(err, shortErr, sumErr); err != nil || c.Rank() != 0 {
				return cmp.Or(err, w.Close(ctx))
			}
			for i, got := range w.Local() {
				want := rounds * c.Size()
				if i < few {
					want += total
				}
				if got != T(want) {
					return fmt.Errorf("on %s element %d is %v, want %d", layout, i, got, want)
				}
			}
			return w.Close(ctx)
		})
	}
}

func TestLongAccumulatesAndAddsMeetAndLoseNothing(t *testing.T) {
	t.Run("int32", sumsAreExact[int32])
	t.Run("uintptr", sumsAreExact[uintptr])
	t.Run("float32", sumsAreExact[float32])
	t.Run("float64", sumsAreExact[float64])
}

// Rank 1 is as if stopped in a long Accumulate. Rank 2 is its neighbor, or on another host.
func TestCallsOnALockedPartWaitUntilTheirContextEnds(t *testing.T) {
	for _, layout := range []string{"AAA", "AAB"} {
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			w, err := New[int64](ctx, c, twoBlocks)
			if err != nil {
				return err
			}
			if c.Rank() == 1 {
				w.parts[0].lock.holder.Store(2)
			}
			if err := w.Sync(ctx); err != nil {
				return err
			}
			if c.Rank() == 2 {
				brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
				defer cancel()
				errs, _ := atomicCalls(brief, w).(interface{ Unwrap() []error })
				if errs == nil || len(errs.Unwrap()) != 4 ||
					slices.ContainsFunc(errs.Unwrap(), func(err error) bool { return !errors.Is(err, context.DeadlineExceeded) }) {
					return fmt.Errorf("on %s the calls gave %v", layout, errs)
				}
			}
			got := []int64{-1}
			if err := cmp.Or(w.Sync(ctx), w.Get(ctx, got, 0, 0), w.Sync(ctx)); err != nil || got[0] != 0 {
				return fmt.Errorf("on %s the locked element is %d, %v", layout, got[0], err)
			}
			if c.Rank() == 1 {
				w.parts[0].lock.wanted.Store(false)
			}
			switch err = w.Sync(ctx); c.Rank() {
			case 1:
				for err == nil && !w.parts[0].lock.wanted.Load() {
					yield()
				}
				w.parts[0].lock.holder.Store(0)
			case 2:
				err = cmp.Or(err, atomicCalls(ctx, w))
			}
			if err := cmp.Or(err, w.Sync(ctx), w.Get(ctx, got, 0, 0)); err != nil || got[0] != 4 {
				return fmt.Errorf("on %s the unlocked element is %d, %v", layout, got[0], err)
			}
			return w.Close(ctx)
		})
	}
}

func TestARankThatIsStoppedInAnAddHoldsUpNobody(t *testing.T) {
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		w, err := New[int64](ctx, c, twoBlocks)
		if err != nil {
			return err
		}
		if c.Rank() == 1 {
			w.busy.Add(1)
		}
		if err := cmp.Or(w.Sync(ctx), Accumulate(ctx, w, slices.Repeat([]int64{1}, twoBlocks), 0, 0), w.Sync(ctx)); err != nil {
			return err
		}
		if own := w.Local(); c.Rank() == 0 && (slices.Min(own) != 3 || slices.Max(own) != 3) {
			return fmt.Errorf("the elements are from %d to %d", slices.Min(own), slices.Max(own))
		}
		return w.Close(ctx)
	})
}

func TestWhatADeadRankHeldIsReclaimed(t *testing.T) {
	for _, layout := range []string{"AAA", "AAB"} {
		locked, finished := make(chan *lock, 1), make(chan struct{})
		var opened sync.WaitGroup
		opened.Add(len(layout))
		errs := commtest.Try(t, layout, func(ctx context.Context, c *comm.Comm) error {
			w, err := New[int64](ctx, c, twoBlocks)
			if err != nil {
				return err
			}
			opened.Done()
			switch c.Rank() {
			case 0:
				<-finished
				return nil
			case 1:
				opened.Wait()
				w.parts[0].lock.holder.Store(2)
				w.busy.Add(1)
				locked <- w.parts[1].lock
				commtest.Kill(c)
			}
			defer close(finished)
			dead := <-locked
			err = atomicCalls(ctx, w)
			if got, _ := Add(ctx, w, 0, 0, 0); err != nil || got != 4 || dead.busy.Load() != 0 {
				t.Errorf("on %s the element is %d, and the dead rank has %d calls under way: %v", layout, got, dead.busy.Load(), err)
			}
			return nil
		})
		if err := errors.Join(errs[0], errs[2]); err != nil {
			t.Error(err)
		}
	}
}
