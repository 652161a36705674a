package promises

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func oneHost(ranks int) processes { return processes{layout: strings.Repeat("A", ranks)} }

// reportPageTables sums them over the ranks, once each has done what any program does.
func reportPageTables(r *rank) {
	size := r.world.Size()
	must(comm.Sendrecv(r.ctx, r.world, []int{0}, (r.id+size-1)%size, []int{1}, (r.id+1)%size, 0))
	for range 8 {
		must(coll.AllreduceValue(r.ctx, r.world, 1, coll.Sum))
		r.barrier()
	}
	total := float64(must(coll.AllreduceValue(r.ctx, r.world, statusBytes("VmPTE"), coll.Sum)))
	if r.id == 0 {
		report(total/mib, "MiB")
		report(total/1024/float64(size), "KiB/rank")
	}
}

func TestPageTablesGrowLinearlyWithRanks(t *testing.T) {
	if jobtest.Race {
		t.Skip("the race detector's own page tables would hide ours")
	}
	busy(t)
	const few = 4
	base := oneHost(few).run(t, reportPageTables)["KiB/rank"]
	for _, ranks := range []int{64, 640}[:jobtest.Rounds(1, 2)] {
		got := oneHost(ranks).run(t, reportPageTables)["KiB/rank"]
		t.Logf("%.0f KiB a rank with %d, and %.0f KiB with %d", base, few, got, ranks)
		if got > base*4/3 {
			t.Error("want no more than a third more")
		}
	}
}

func BenchmarkPageTables(b *testing.B) {
	for _, ranks := range []int{64, 640} {
		b.Run(fmt.Sprint(ranks), func(b *testing.B) { oneHost(ranks).benchmark(b, reportPageTables) })
	}
}
