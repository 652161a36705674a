package rma_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/rma"
)

var layouts = []string{"A", "AAA", "AB", "AABBC"}

func errorOf[T any](_ T, err error) error { return err }

func wantError(err, kind error, texts ...string) error {
	if !errors.Is(err, kind) || slices.ContainsFunc(texts, func(s string) bool { return !strings.Contains(err.Error(), s) }) {
		return fmt.Errorf("got error %q, want %q with %q", fmt.Sprint(err), kind, texts)
	}
	return nil
}

// withWindow runs f on every layout, with n elements a rank. It does so as users'
// tests would, and again with small messages and no timer to make up for a lost wake-up.
func withWindow[T any](t *testing.T, n int, f func(context.Context, *comm.Comm, *rma.Window[T]) error) {
	t.Helper()
	run := func(ctx context.Context, c *comm.Comm) error {
		w, err := rma.New[T](ctx, c, n)
		if err == nil {
			err = f(ctx, c, w)
		}
		if err != nil {
			return err
		}
		return w.Close(ctx)
	}
	for _, layout := range layouts {
		commtest.RunHosts(t, layout, run)
		conformance.Job{Layout: layout}.Test(t, run)
	}
}

type number interface {
	~int | ~int32 | ~uint32 | ~uint64 | ~float32 | ~float64
}

func eachNumberOnce[T number](t *testing.T) {
	const goroutines, k = 2, 150
	withWindow(t, 1, func(ctx context.Context, c *comm.Comm, w *rma.Window[T]) error {
		mine, errs := make([]T, goroutines*k), make([]error, goroutines)
		var adders sync.WaitGroup
		for g := range goroutines {
			adders.Go(func() {
				for i := 0; i < k && errs[g] == nil; i++ {
					mine[g*k+i], errs[g] = rma.Add(ctx, w, 0, 0, 1)
					runtime.Gosched() // or the host's own ranks would finish before any other began
				}
			})
		}
		adders.Wait()
		all := make([]T, c.Size()*len(mine))
		if err := cmp.Or(errors.Join(errs...), coll.Allgather(ctx, c, all, mine)); err != nil {
			return err
		}
		slices.Sort(all)
		for i, got := range all {
			if got != T(i) {
				return fmt.Errorf("the numbers in order have %v at %d", got, i)
			}
		}
		return nil
	})
}

func TestAddsFromEveryHostReturnEachNumberOnce(t *testing.T) {
	type named uint32
	t.Run("int", eachNumberOnce[int])
	t.Run("named", eachNumberOnce[named])
	t.Run("float32", eachNumberOnce[float32])
	t.Run("float64", eachNumberOnce[float64])
}

// Under the race detector this also shows that the calls order plain accesses, whichever hosts make them.
func TestALockMadeOfCompareAndSwap(t *testing.T) {
	const lock, count, turns = 0, 1, 20
	withWindow(t, 2, func(ctx context.Context, c *comm.Comm, w *rma.Window[int32]) error {
		for range turns {
			for found := int32(-1); found != 0; runtime.Gosched() {
				var err error
				if found, err = rma.CompareAndSwap(ctx, w, 0, lock, 0, -1); err != nil {
					return err
				}
			}
			n := []int32{0}
			err := w.Get(ctx, n, 0, count)
			n[0]++
			if err := cmp.Or(err, w.Put(ctx, n, 0, count), errorOf(rma.Add(ctx, w, 0, lock, 1))); err != nil {
				return err
			}
		}
		if err := w.Sync(ctx); err != nil || c.Rank() == 0 && int(w.Local()[count]) != turns*c.Size() {
			return fmt.Errorf("counted %d, %v", w.Local()[count], err)
		}
		return nil
	})
}

func TestFloatsSwapByTheirBits(t *testing.T) {
	withWindow(t, 1, func(ctx context.Context, c *comm.Comm, w *rma.Window[float64]) error {
		next, nan := (c.Rank()+1)%c.Size(), math.NaN()
		for _, step := range [][3]float64{{math.Copysign(0, -1), 5, 0}, {0, nan, 0}, {nan, -2.5, nan}, {1, 1, -2.5}} {
			found, err := rma.CompareAndSwap(ctx, w, next, 0, step[0], step[1])
			if err != nil || math.Float64bits(found) != math.Float64bits(step[2]) {
				return fmt.Errorf("%v found %v, %v", step, found, err)
			}
		}
		return nil
	})
}

func TestLongAccumulatesLoseNothing(t *testing.T) {
	const n = 70_001
	withWindow(t, n, func(ctx context.Context, c *comm.Comm, w *rma.Window[float32]) error {
		terms := make([]float32, n-1)
		for i := range terms {
			terms[i] = float32(i)
		}
		if err := cmp.Or(rma.Accumulate(ctx, w, terms, 0, 1), w.Sync(ctx)); err != nil || c.Rank() != 0 {
			return err
		}
		own := w.Local()
		if err := rma.Accumulate(ctx, w, own[:n-1], 0, 1); err != nil { // each gains what the one before it was
			return err
		}
		for i := 2; i < n; i++ {
			if want := float32(c.Size() * (2*i - 3)); own[i] != want {
				return fmt.Errorf("element %d is %v, want %v", i, own[i], want)
			}
		}
		return nil
	})
}

func TestManyRequestsOfEverySizeAtOnce(t *testing.T) {
	sizes := []int{1, 0, 300, 40_000, 3, 300_000, 17}
	total := 0
	for _, size := range sizes {
		total += size
	}
	withWindow(t, total, func(ctx context.Context, c *comm.Comm, w *rma.Window[uint32]) error {
		next, sent, got := (c.Rank()+c.Size()/2)%c.Size(), make([]uint32, total), make([]uint32, total)
		for i := range sent {
			sent[i] = uint32(i*c.Size() + c.Rank())
		}
		all := func(start func([]uint32, int, int) comm.Request, buf []uint32) error {
			var requests []comm.Request
			at := 0
			for _, size := range sizes {
				requests, at = append(requests, start(buf[at:][:size], next, at)), at+size
			}
			return comm.WaitAll(ctx, requests...)
		}
		if err := cmp.Or(all(w.Iput, sent), all(w.Iget, got)); err != nil || !slices.Equal(got, sent) {
			return errors.Join(err, errors.New("what came back is not what was put"))
		}
		return nil
	})
}

func TestTheTargetTakesNoPart(t *testing.T) {
	const n = 1 << 20
	for _, layout := range []string{"AA", "AB"} {
		finished := make(chan struct{})
		conformance.Job{Layout: layout}.Test(t, func(ctx context.Context, c *comm.Comm) error {
			w, err := rma.New[int64](ctx, c, n*c.Rank())
			if err != nil {
				return err
			}
			if c.Rank() == 1 {
				<-finished
				if w.Local()[n-1] != 12 {
					return fmt.Errorf("the last element is %d", w.Local()[n-1])
				}
				return w.Close(ctx)
			}
			got := make([]int64, n)
			err = cmp.Or(w.Put(ctx, slices.Repeat([]int64{5}, n), 1, 0), errorOf(rma.Add(ctx, w, 1, n-1, 7)), w.Get(ctx, got, 1, 0))
			close(finished)
			if err != nil || got[0] != 5 || got[n-1] != 12 {
				return fmt.Errorf("got %d to %d, %v", got[0], got[n-1], err)
			}
			return w.Close(ctx)
		})
	}
}

func TestPartsDifferAndOnlyTheHostsAreDirect(t *testing.T) {
	const layout = "ABAAB"
	commtest.RunHosts(t, layout, func(ctx context.Context, world *comm.Comm) error {
		c, err := world.Dup(ctx)
		if err != nil {
			return err
		}
		w, err := rma.New[[3]byte](ctx, c, 1000*c.Rank())
		if err := cmp.Or(err, c.Close()); err != nil {
			return err
		}
		for i := range w.Local() {
			w.Local()[i][2] += byte(world.Rank())
		}
		if err := w.Sync(ctx); err != nil {
			return err
		}
		for rank := range layout {
			part, nearby := w.Direct(rank), layout[rank] == layout[world.Rank()]
			if w.Len(rank) != 1000*rank || (part != nil) != nearby || nearby && !slices.Equal(part, slices.Repeat([][3]byte{{2: byte(rank)}}, 1000*rank)) {
				t.Errorf("rank %d sees %d elements of rank %d's %d", world.Rank(), len(part), rank, w.Len(rank))
			}
		}
		return w.Close(ctx)
	})
}

func TestAMistakeInOneCallHarmsNothing(t *testing.T) {
	withWindow(t, 4, func(ctx context.Context, c *comm.Comm, w *rma.Window[int]) error {
		last, three := c.Size()-1, []int{1, 2, 3}
		var unmade *rma.Window[int]
		outside := func(err error, op string, count, at int) error {
			if e, ok := errors.AsType[*comm.OpError](err); !ok || e.Op != op || e.Rank != c.Rank() || e.Peer != last {
				return fmt.Errorf("%s gave %#v", op, err)
			}
			return wantError(err, comm.ErrInvalid, fmt.Sprintf("%d elements at index %d are not within rank %d's part, which has 4", count, at, last))
		}
		err := errors.Join(
			outside(w.Put(ctx, three, last, 2), "rma.Put", 3, 2),
			outside(w.Get(ctx, three, last, -1), "rma.Get", 3, -1),
			outside(w.Get(ctx, nil, last, 5), "rma.Get", 0, 5),
			outside(comm.WaitAll(ctx, w.Iput(three, last, math.MaxInt)), "rma.Iput", 3, math.MaxInt),
			outside(comm.WaitAll(ctx, w.Iget(three, last, 4)), "rma.Iget", 3, 4),
			outside(errorOf(rma.Add(ctx, w, last, 4, 1)), "rma.Add", 1, 4),
			outside(errorOf(rma.CompareAndSwap(ctx, w, last, math.MinInt, 0, 1)), "rma.CompareAndSwap", 1, math.MinInt),
			outside(rma.Accumulate(ctx, w, three, last, 2), "rma.Accumulate", 3, 2),
			wantError(w.Put(ctx, three, c.Size(), 0), comm.ErrInvalid, "is not a rank of"),
			wantError(w.Get(ctx, three, comm.AnySource, 0), comm.ErrInvalid, "target AnySource"),
			wantError(unmade.Put(ctx, three, 0, 0), comm.ErrInvalid, "rma.New"),
			wantError(comm.WaitAll(ctx, new(rma.Window[int]).Iget(three, 0, 0)), comm.ErrInvalid, "rma.New"),
			wantError(unmade.Sync(ctx), comm.ErrInvalid, "rma.New"),
			unmade.Close(ctx), w.Get(ctx, nil, last, 4), w.Sync(ctx))
		if slices.Max(w.Local()) != 0 || three[0] != 1 {
			return fmt.Errorf("the part is %v, and the buffer %v", w.Local(), three)
		}
		return err
	})
}

func TestOneRanksMistakeInNewIsAnErrorOnAll(t *testing.T) {
	for _, layout := range layouts[1:] {
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			onlyOne := func(n int) int { return n * (c.Rank() % 2) * (1 - c.Rank()/2) }
			err := errors.Join(
				wantError(errorOf(rma.New[int](ctx, c, onlyOne(-1))), comm.ErrInvalid, "rma.New: rank 1: cannot allocate -1 × int"),
				wantError(errorOf(rma.New[int](ctx, c, onlyOne(math.MaxInt))), comm.ErrInvalid, "rank 1: cannot allocate"),
				wantError(errorOf(rma.New[*int](ctx, c, 1)), comm.ErrInvalid, "holds pointers"),
				wantError(errorOf(rma.New[int](ctx, nil, 1)), comm.ErrInvalid, "nil"))
			if runtime.GOOS == "linux" && math.MaxInt > math.MaxInt32 {
				err = errors.Join(err, wantError(errorOf(rma.New[byte](ctx, c, onlyOne(math.MaxInt>>15))), comm.ErrInvalid, "not enough memory"))
			}
			return errors.Join(err, coll.Barrier(ctx, c))
		})
	}
}

func TestAClosedWindowRefusesCalls(t *testing.T) {
	withWindow(t, 1, func(ctx context.Context, c *comm.Comm, w *rma.Window[int]) error {
		return errors.Join(w.Close(ctx),
			wantError(w.Put(ctx, []int{1}, 0, 0), comm.ErrClosed, "rma.Put"),
			wantError(comm.WaitAll(ctx, w.Iget([]int{1}, 0, 0)), comm.ErrClosed, "rma.Iget"),
			wantError(errorOf(rma.Add(ctx, w, c.Size()-1, 0, 1)), comm.ErrClosed),
			wantError(w.Sync(ctx), comm.ErrClosed))
	})
}
