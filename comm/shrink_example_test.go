package comm_test

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// Three ranks count themselves at each of four steps, and one is gone after two.
func ExampleComm_Shrink() {
	type position struct{ Step, Total int }
	run(3, func(ctx context.Context, world *comm.Comm) error {
		var at position
		work := func(c *comm.Comm) error {
			// A step that failed here may have succeeded elsewhere.
			all := make([]position, c.Size())
			if err := coll.Allgather(ctx, c, all, []position{at}); err != nil {
				return err
			}
			at = slices.MaxFunc(all, func(a, b position) int { return a.Step - b.Step })
			for ; at.Step < 4; at.Step++ {
				if world.Rank() == 1 && at.Step == 2 {
					return nil // it leaves, which to the others is as good as a death
				}
				count, err := coll.AllreduceValue(ctx, c, 1, coll.Sum)
				if err != nil {
					return err
				}
				at.Total += count
			}
			return coll.Barrier(ctx, c)
		}

		c := world
		err := work(c)
		for errors.Is(err, comm.ErrPeerGone) {
			if c, err = c.Shrink(ctx); err != nil {
				return err
			}
			err = work(c)
		}
		if world.Rank() == 0 {
			fmt.Println(c.Size(), "ranks finish, with a total of", at.Total)
		}
		return err
	})
	// Output: 2 ranks finish, with a total of 10
}
