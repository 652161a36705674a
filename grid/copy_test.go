package grid_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
)

func TestCopiesOfManyShapesLeaveNothing(t *testing.T) {
	const shapes, slack = 5000, 256 << 10 // 60 bytes for each shape would show
	inUse := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // pools keep their contents through one
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		before := inUse()
		for i := range shapes {
			g := must(grid.New(ctx, c, grid.Config{Shape: []int{1 + i/70, 1 + i%70}}))
			dst, src := must(grid.NewField[byte](g, 0)), must(grid.NewField[byte](g, 0))
			if err := errors.Join(grid.Copy(ctx, dst, src), g.Close()); err != nil {
				return err
			}
		}
		// Cleanups run on a goroutine of the runtime's, at some time after a collection.
		for start := time.Now(); inUse()-before > slack; {
			if time.Since(start) > 30*time.Second {
				return fmt.Errorf("%d bytes are still in use", inUse()-before)
			}
		}
		return nil
	})
}
