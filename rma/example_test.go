package rma_test

import (
	"context"
	"fmt"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
	"github.com/shmcomm/shmcomm/rma"
)

// onTwoHosts stands for comm.Main under "shmrun -H a:2,b:2".
func onTwoHosts(run func(context.Context, *comm.Comm) error) {
	if err := (conformance.Job{Layout: "AABB"}).Run(run); err != nil {
		fmt.Println(err)
	}
}

// Ranks take tasks from a counter on rank 0, and put their results there. Rank 0 takes tasks too.
func Example() {
	onTwoHosts(func(ctx context.Context, world *comm.Comm) error {
		const tasks, counter = 8, 8 // the results come first
		n := 0
		if world.Rank() == 0 {
			n = tasks + 1
		}
		w, err := rma.New[int](ctx, world, n)
		if err != nil {
			return err
		}
		defer w.Close(ctx)
		for {
			task, err := rma.Add(ctx, w, 0, counter, 1)
			if err != nil {
				return err
			}
			if task >= tasks {
				break
			}
			if err := w.Put(ctx, []int{task * task}, 0, task); err != nil {
				return err
			}
		}
		if err := w.Sync(ctx); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(w.Local()[:tasks])
		}
		return nil
	})
	// Output: [0 1 4 9 16 25 36 49]
}
