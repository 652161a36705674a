package hierarchy_test

import (
	"context"
	"fmt"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

// onTwoHosts stands for comm.Main under "shmrun -H a:2,b:3".
func onTwoHosts(run func(context.Context, *comm.Comm) error) {
	if err := (conformance.Job{Layout: "AABBB"}).Run(run); err != nil {
		fmt.Println(err)
	}
}

// One rank of each host does some work, and shares the result with its neighbors.
func ExampleSplit() {
	onTwoHosts(func(ctx context.Context, world *comm.Comm) error {
		levels, err := hierarchy.Split(ctx, world)
		if err != nil {
			return err
		}
		defer levels.Close()

		var table string
		if levels.Between != nil {
			table = fmt.Sprintf("loaded by rank %d", world.Rank())
		}
		if table, err = coll.BcastValue(ctx, levels.Within, table, 0); err != nil {
			return err
		}
		fmt.Printf("rank %d: %s\n", world.Rank(), table)
		return nil
	})
	// Unordered output:
	// rank 0: loaded by rank 0
	// rank 1: loaded by rank 0
	// rank 2: loaded by rank 2
	// rank 3: loaded by rank 2
	// rank 4: loaded by rank 2
}

func ExampleAllreduce() {
	onTwoHosts(func(ctx context.Context, world *comm.Comm) error {
		totals := []int{1, world.Rank()}
		err := hierarchy.Allreduce(ctx, world, totals, totals, coll.Sum)
		if world.Rank() == 0 {
			fmt.Println(totals)
		}
		return err
	})
	// Output: [5 10]
}

func ExampleBcast() {
	onTwoHosts(func(ctx context.Context, world *comm.Comm) error {
		weights := make([]float32, 2)
		if world.Rank() == 3 {
			weights = []float32{0.25, 0.75}
		}
		err := hierarchy.Bcast(ctx, world, weights, 3)
		if world.Rank() == 0 {
			fmt.Println(weights)
		}
		return err
	})
	// Output: [0.25 0.75]
}

// Five ranks read a table, and there are two copies of it.
func ExampleShare() {
	onTwoHosts(func(ctx context.Context, world *comm.Comm) error {
		squares, err := hierarchy.Share(ctx, world, 1000, func(table []int) error {
			fmt.Println("filling")
			for i := range table {
				table[i] = i * i
			}
			return nil
		})
		if err != nil {
			return err
		}
		defer squares.Close()
		if world.Rank() == 4 {
			fmt.Println(squares.Data[12])
		}
		return nil
	})
	// Output:
	// filling
	// filling
	// 144
}
