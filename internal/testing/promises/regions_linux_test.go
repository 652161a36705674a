package promises

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/rma"
)

// annexBytes is the memory that the host's annex holds.
func annexBytes() int {
	for _, path := range must(filepath.Glob("/proc/self/fd/*")) {
		if target, _ := os.Readlink(path); strings.Contains(target, "shmcomm-annex") {
			return int(must(os.Stat(path)).Sys().(*syscall.Stat_t).Blocks) * 512
		}
	}
	panic("this process has no annex")
}

func TestFourRanksShareOneCopyOfATable(t *testing.T) {
	size := jobtest.Rounds(64, 1024) * mib
	figures := processes{layout: "AAAA"}.run(t, func(r *rank) {
		table := must(hierarchy.Share(r.ctx, r.world, size/8, func(data []int64) error {
			for i := range data {
				data[i] = int64(i)
			}
			return nil
		}))
		kept := table.Data
		for i := 0; i < len(kept); i += 509 {
			check(kept[i] == int64(i), "element %d is %d", i, kept[i])
		}
		private := must(coll.AllreduceValue(r.ctx, r.world, statusBytes("RssAnon")+statusBytes("VmPTE"), coll.Sum))
		if r.id == 0 {
			report(float64(annexBytes())/mib, "shared")
			report(float64(private)/mib, "private")
		}
		r.barrier()
		if r.id != 2 {
			ok(table.Close())
		}
		r.barrier()
		if r.id == 2 {
			check(kept[len(kept)-1] == int64(len(kept)-1), "the table went while a rank had it open")
			ok(table.Close())
			report(float64(annexBytes())/mib, "left")
		}
	})
	t.Logf("MiB for a table of %d: %v", size/mib, figures)
	// The race detector's shadow of the memory is private.
	if table := float64(size / mib); figures["shared"] < table || figures["shared"] > table+1 || figures["left"] > 1 || figures["private"] > 60 && !jobtest.Race {
		t.Errorf("MiB for a table of %v: %v", table, figures)
	}
}

func TestASliceKeptAfterCloseIsHarmless(t *testing.T) {
	const n = 100_000
	processes{layout: "AA"}.run(t, func(r *rank) {
		var kept [][]int
		for turn := 1; turn <= 20; turn++ {
			w, s := must(rma.New[int](r.ctx, r.world, n)), must(hierarchy.Share[int](r.ctx, r.world, n, nil))
			for _, stale := range kept {
				stale[0], stale[n-1] = -1, -1
			}
			r.barrier()
			check(slices.Min(w.Local()) == 0 && slices.Max(w.Local()) == 0 && s.Data[0] == 0, "new memory is not zero")
			r.barrier()
			ok(w.Put(r.ctx, slices.Repeat([]int{turn}, n), 1-r.id, 0))
			ok(w.Sync(r.ctx))
			check(!slices.ContainsFunc(kept, func(stale []int) bool { return stale[n/2] == turn }), "an old slice shows a new window")
			kept = append(kept, w.Local(), w.Direct(1-r.id), s.Data)
			ok(errors.Join(w.Close(r.ctx), s.Close()))
		}
		last := must(hierarchy.Share[int](r.ctx, r.world, n, nil))
		check(annexBytes() < 2*mib, "closed windows hold %d bytes", annexBytes())
		r.barrier()
		ok(r.world.Close())
		runtime.GC()
		last.Data[r.id], kept[0][0] = 1, 1
		ok(last.Close())
	})
}

func TestADeadTargetIsNamedAndTheRestStillWork(t *testing.T) {
	for _, layout := range []string{"AAA", "ABA", "ABC"} {
		t.Run(layout, func(t *testing.T) {
			t.Parallel()
			processes{layout: layout, byHand: true}.run(t, func(r *rank) {
				w := must(rma.New[int64](r.ctx, r.world, mib))
				r.meet("open", r.everyone()...)
				if r.id == 1 {
					die()
				}
				var err error
				for err == nil { // as a rank would that waits for the dead one's lock
					_, err = rma.CompareAndSwap(r.ctx, w, 1, 0, 1, 2)
					ok(r.ctx.Err())
				}
				whole := make([]int64, mib)
				for _, err := range []error{err, w.Put(r.ctx, whole, 1, 0), comm.WaitAll(r.ctx, w.Iget(whole, 1, 0)), rma.Accumulate(r.ctx, w, whole, 1, 0)} {
					fails(err, comm.ErrPeerGone, "rank 1 has ")
					op, _ := errors.AsType[*comm.OpError](err)
					check(op.Peer == 1 && strings.HasPrefix(op.Op, "rma."), "got %#v", op)
				}
				must(rma.Add(r.ctx, w, 2-r.id, 0, 5))
				r.meet("added", 0, 2)
				check(must(rma.Add(r.ctx, w, r.id, 0, 0)) == 5, "the survivor's add is lost")
				r.meet("checked", 0, 2)
				fails(w.Close(r.ctx), comm.ErrPeerGone, "rank 1")
				_ = r.world.Close() // it may report what the dead rank left unread
				os.Exit(0)
			})
		})
	}
}

// Only real ranks unmap their segment.
func TestWaitingForACollectiveAfterLeavingIsAnError(t *testing.T) {
	processes{layout: "AA"}.run(t, func(r *rank) {
		running, left := make(chan struct{}), make(chan struct{})
		late := coll.Start(r.world, func(ctx context.Context, c *comm.Comm) error {
			close(running)
			<-left
			return coll.Barrier(ctx, c)
		})
		<-running
		_, _, _ = late.Test() // or Close would report that it was forgotten
		ok(r.world.Close())
		_, _, err := comm.WaitAny(r.within(time.Millisecond), late)
		fails(err, context.DeadlineExceeded)
		close(left)
		for done := range comm.WaitEach(r.ctx, late, coll.Ibarrier(r.world)) {
			fails(done.Err, comm.ErrClosed)
		}
	})
}
