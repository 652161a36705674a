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
	for _, test := range []struct{ ranks, count int }{{12, 500}, {17, 50}, {17, 1500}, {67, 50}} {
		var sums [2][]float64
		for i := range sums {
			crowd := func(config *collective.Config) { config.Crowded, config.RanksPerCPU = i == 1, 8 }
			job := conformance.Job{Layout: strings.Repeat("A", test.ranks), Options: []inprocess.Option{crowd}}
			job.Test(t, func(ctx context.Context, c *comm.Comm) error {
				buf, atRoot := awkward(1, c.Rank(), test.count), make([]float64, test.count)
				if err := coll.Reduce(ctx, c, atRoot, buf, coll.Sum, 1); err != nil {
					return err
				}
				err := coll.Allreduce(ctx, c, buf, buf, coll.Sum)
				if c.Rank() == 1 {
					sums[i] = append(buf, atRoot...)
				}
				return err
			})
		}
		if !slices.Equal(sums[0], sums[1]) {
			t.Errorf("sums of %d floats among %d ranks differ when they are crowded", test.count, test.ranks)
		}
	}
}
