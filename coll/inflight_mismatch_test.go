package coll_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

func TestDisagreeingWithSeveralInFlight(t *testing.T) {
	for seed := range 40 {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		layout := mismatchLayouts[r.IntN(len(mismatchLayouts))]
		type plan struct{ kind, n, root int }
		pick := func() plan { return plan{r.IntN(6), []int{1, 2, 300}[r.IntN(3)], r.IntN(len(layout))} }
		plans := make([]plan, 2+r.IntN(14))
		for i := range plans {
			plans[i] = pick()
		}
		odd, at, other := r.IntN(len(layout)), r.IntN(len(plans)), pick()
		other.kind = (plans[at].kind + 1 + r.IntN(5)) % 6
		job := conformance.Job{Layout: layout}
		if seed%2 == 0 {
			job.Options = []inprocess.Option{func(c *collective.Config) { c.Timing = progress.UntimedWaits }}
		}
		job.Test(t, onDup(func(ctx context.Context, c *comm.Comm) error {
			var rs []comm.Request
			for i, p := range plans {
				if i == at && c.Rank() == odd {
					p = other
				}
				b, all := make([]int, p.n), make([]int, p.n*c.Size())
				switch p.kind {
				case 0:
					rs = append(rs, coll.Ibarrier(c))
				case 1:
					rs = append(rs, coll.Ibcast(c, b, p.root))
				case 2:
					rs = append(rs, coll.Iallreduce(c, b, b, coll.Sum))
				case 3:
					rs = append(rs, coll.Ireduce(c, b, b, coll.Sum, p.root))
				case 4:
					rs = append(rs, coll.Iallgather(c, all, b))
				case 5:
					rs = append(rs, coll.Start(c, func(ctx context.Context, c *comm.Comm) error { return coll.Bcast(ctx, c, b, p.root) }))
				}
			}
			rs = append(rs, coll.Ibarrier(c))
			var all error
			for _, q := range rs {
				all = errors.Join(all, comm.WaitAll(ctx, q))
			}
			if !errors.Is(all, comm.ErrMismatch) || errors.Is(all, context.DeadlineExceeded) {
				return fmt.Errorf("seed %d: %v", seed, all)
			}
			return nil
		}))
	}
}
