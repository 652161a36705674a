package spmd_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spmd"
)

// Started without a launcher, this is a job of one rank.
func Example() {
	comm.Main(func(ctx context.Context, world *comm.Comm) error {
		results, err := spmd.Map(ctx, world, []string{"12", "twelve"}, func(_ context.Context, text string) (int, error) {
			return strconv.Atoi(text)
		})
		if err != nil {
			return err
		}
		for _, r := range results { // on rank 0 only
			fmt.Println(r.Value, r.Err)
		}

		same, err := spmd.Same(ctx, world, map[string]float64{"rate": 0.1})
		if err != nil {
			return err
		}
		return spmd.Printer{Label: true}.Printf(ctx, world, "same settings: %v", same)
	})
	// Output:
	// 12 <nil>
	// 0 strconv.Atoi: parsing "twelve": invalid syntax
	// rank 0: same settings: true
}

func ExampleDivide() {
	for rank := range 3 {
		block, cycle := spmd.Divide(7, 3, rank, spmd.Block), spmd.Divide(7, 3, rank, spmd.Cycle)
		fmt.Println(rank, slices.Collect(block.All()), slices.Collect(cycle.All()))
	}
	// Output:
	// 0 [0 1] [0 3 6]
	// 1 [2 3] [1 4]
	// 2 [4 5 6] [2 5]
}
