package spmd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// A Timing sums up how long the ranks took. A Max far above the Mean shows
// unevenly shared work.
type Timing struct{ Min, Mean, Max time.Duration }

// String gives the three times to the microsecond.
func (t Timing) String() string {
	return fmt.Sprintf("min %v, mean %v, max %v",
		t.Min.Round(time.Microsecond), t.Mean.Round(time.Microsecond), t.Max.Round(time.Microsecond))
}

// Times returns, on every rank, the least, mean and greatest of the ranks' elapsed.
func Times(ctx context.Context, c *comm.Comm, elapsed time.Duration) (Timing, error) {
	all, err := coll.AllgatherValue(timesHelper.Within(ctx), c, elapsed)
	if err != nil {
		return Timing{}, err
	}
	// Dividing each term first keeps weeks on many thousands of ranks from overflowing.
	n := time.Duration(len(all))
	var quotients, remainders time.Duration
	for _, d := range all {
		quotients, remainders = quotients+d/n, remainders+d%n
	}
	return Timing{Min: slices.Min(all), Mean: quotients + remainders/n, Max: slices.Max(all)}, nil
}
