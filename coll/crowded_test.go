package coll_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

func TestSumsHaveTheSameBitsWhetherOrNotRanksAreCrowded(t *testing.T) {
	for _, ranks := range []int{17, 67} {
		var sums [2][]float64
		for i := range sums {
			crowd := func(config *collective.Config) { config.Crowded = i == 1 }
			job := conformance.Job{Layout: strings.Repeat("A", ranks), Options: []inprocess.Option{crowd}}
			job.Test(t, func(ctx context.Context, c *comm.Comm) error {
				buf := awkward(1, c.Rank(), 50)
				if c.Rank() == 0 {
					sums[i] = buf
				}
				return coll.Allreduce(ctx, c, buf, buf, coll.Sum)
			})
		}
		if !slices.Equal(sums[0], sums[1]) {
			t.Errorf("among %d ranks: %v, but when crowded %v", ranks, sums[0], sums[1])
		}
	}
}
