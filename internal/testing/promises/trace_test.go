package promises

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/halo"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

// A callLog is the names of the calls that one rank's trace would show.
type callLog struct {
	sync.Mutex
	names []string
}

func (l *callLog) Waited(int, time.Duration) {}

func (l *callLog) Call(_ time.Time, name, _ string, _, _, _ int, _ string) {
	l.Lock()
	defer l.Unlock()
	l.names = append(l.names, name)
}

func TestCallsShowInATraceByTheirOwnNames(t *testing.T) {
	var logs [3]callLog
	record := func(config *collective.Config) { config.Recorder = &logs[config.Rank] }
	conformance.Job{Layout: "AAB", Options: []inprocess.Option{record}}.Test(t, func(ctx context.Context, c *comm.Comm) error {
		next, owned, ghosts := (c.Rank()+1)%c.Size(), []int{1}, []int{2}
		plan := must(halo.New(ctx, c, []int{c.Rank()}, []int{next}))
		ok(halo.Update(ctx, plan, ghosts, owned))
		ok(halo.Reduce(ctx, plan, owned, ghosts, coll.Sum))
		must(halo.Iupdate(plan, ghosts, owned).Wait(ctx))
		must(halo.Ireduce(plan, owned, ghosts, coll.Sum).Wait(ctx))
		g := must(grid.New(ctx, c, grid.Config{Shape: []int{6}}))
		ok(must(grid.NewField[int](g, 1)).Reduce(ctx, grid.Faces, coll.Sum))
		must(coll.Shuffle(ctx, c, nil, owned, func(int) int { return next }))
		return errors.Join(plan.Close(), g.Close())
	})
	want := []string{"halo.New", "halo.Update", "halo.Reduce", "halo.Iupdate", "Wait", "halo.Ireduce", "Wait", "grid.New", "grid.Reduce", "Shuffle"}
	for rank := range logs {
		if got := logs[rank].names; !slices.Equal(got, want) {
			t.Errorf("rank %d's trace has %q, want %q", rank, got, want)
		}
	}
}
