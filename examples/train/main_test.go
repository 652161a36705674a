package main

import (
	"context"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/spmd"
)

func TestEveryRankLearnsTheSameTrueWeights(t *testing.T) {
	const features = 20
	for _, layout := range []string{"A", "AAA", "AAB"} {
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			weights, err := train(ctx, c, 1000, features, 60, io.Discard)
			if err != nil {
				return err
			}
			for i, want := range normals(0, features) {
				if !(math.Abs(float64(weights[i]-want)) < 0.02) {
					t.Errorf("%s: weight %d is %v, want about %v", layout, i, weights[i], want)
				}
			}
			same, err := spmd.Same(ctx, c, weights)
			if !same {
				t.Errorf("%s: the copies of the weights differ", layout)
			}
			return err
		})
	}
}

// A dyingPrinter kills the rank that prints a given step.
type dyingPrinter struct {
	c    *comm.Comm
	step string
}

func (p dyingPrinter) Write(line []byte) (int, error) {
	if strings.HasPrefix(string(line), p.step) {
		commtest.Kill(p.c)
	}
	return len(line), nil
}

func TestTrainingCarriesOnWithFewerRanks(t *testing.T) {
	const features = 20
	fatal := []string{"step 10:", "step 30:", "never", "never"} // the lowest rank that lives prints
	for _, layout := range []string{"AAAA", "ABAB"} {
		weights := make([][]float32, len(layout))
		errs := commtest.Try(t, layout, func(ctx context.Context, c *comm.Comm) (err error) {
			weights[c.Rank()], err = train(ctx, c, 1000, features, 60, dyingPrinter{c, fatal[c.Rank()]})
			return err
		})
		if errs[0] == nil || errs[1] == nil || errs[2] != nil || errs[3] != nil {
			t.Fatalf("%s: the ranks ended with %v, want the first two killed", layout, errs)
		}
		for i, want := range normals(0, features) {
			if got := weights[2][i]; got != weights[3][i] || !(math.Abs(float64(got-want)) < 0.02) {
				t.Errorf("%s: weight %d is %v and %v, want both about %v", layout, i, got, weights[3][i], want)
			}
		}
	}
}

func TestTheSavingComparesMediansAndMayBeALoss(t *testing.T) {
	fast, slow := []time.Duration{9e9, 3e6, 1e6}, []time.Duration{4e6}
	for want, got := range map[string]string{
		"3ms with it and 4ms without, so it saves 25.0%": saving(fast, slow),
		"saves -33.3%":  saving(slow, fast),
		"too few steps": saving(fast, nil),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
