package timing

import (
	"context"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

var world *comm.Comm

// Ranks that each chose their own b.N would make different numbers of calls. So
// only rank 0 runs the benchmark, and tells the others each b.N, or 0 at the end.
func TestMain(m *testing.M) {
	comm.Main(func(ctx context.Context, c *comm.Comm) error {
		world = c
		if c.Rank() == 0 {
			m.Run()
			_, err := coll.BcastValue(ctx, c, 0, 0)
			return err
		}
		for {
			n, err := coll.BcastValue(ctx, c, 0, 0)
			if err != nil || n == 0 {
				return err
			}
			if err := repeat(ctx, n, func() {}); err != nil {
				return err
			}
		}
	})
}

func BenchmarkDot(b *testing.B) {
	_, err := coll.BcastValue(b.Context(), world, b.N, 0)
	if err == nil {
		err = repeat(b.Context(), b.N, b.ResetTimer)
	}
	if err != nil {
		world.Abort(err)
		b.Fatal(err)
	}
}

// repeat is every rank's part. The barriers make the time that of the slowest rank.
func repeat(ctx context.Context, n int, startClock func()) error {
	x, y := make([]float64, 1000), make([]float64, 1000)
	if err := coll.Barrier(ctx, world); err != nil {
		return err
	}
	startClock()
	for range n {
		if _, err := dot(ctx, world, x, y); err != nil {
			return err
		}
	}
	return coll.Barrier(ctx, world)
}
