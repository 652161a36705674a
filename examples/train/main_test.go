package main

import (
	"context"
	"io"
	"math"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/spmd"
)

func TestEveryRankLearnsTheSameTrueWeights(t *testing.T) {
	const features = 20
	for _, n := range []int{1, 3} {
		commtest.Run(t, n, func(ctx context.Context, c *comm.Comm) error {
			weights, err := train(ctx, c, 1000, features, 60, io.Discard)
			if err != nil {
				return err
			}
			for i, want := range normals(0, features) {
				if !(math.Abs(float64(weights[i]-want)) < 0.02) {
					t.Errorf("%d ranks: weight %d is %v, want about %v", n, i, weights[i], want)
				}
			}
			same, err := spmd.Same(ctx, c, weights)
			if !same {
				t.Errorf("%d ranks: the copies of the weights differ", n)
			}
			return err
		})
	}
}
