package spmd_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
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

func ExamplePool() {
	commtest.Try(new(exampleTest), "AAA", func(ctx context.Context, world *comm.Comm) error {
		done := 0
		pool := spmd.Pool[int, int]{
			Retries: 1,
			Done:    func(int, spmd.Result[int]) { done++ }, // the place to save a result
		}
		results, err := pool.Map(ctx, world, []int{2, 0, 5}, func(_ context.Context, n int) (int, error) {
			if world.Rank() == 1 {
				commtest.Kill(world) // its task goes to rank 2
			}
			return 100 / n, nil
		})
		for _, r := range results { // on rank 0 only, even if err is not nil
			firstLine, _, _ := strings.Cut(fmt.Sprint(r.Err), "\n")
			fmt.Println(r.Value, firstLine)
		}
		if world.Rank() == 0 {
			fmt.Println(done, "done")
		}
		return err
	})
	// Output:
	// 50 <nil>
	// 0 panic: runtime error: integer divide by zero
	// 20 <nil>
	// 3 done
}

// An exampleTest stands for the *testing.T that a test is given.
type exampleTest struct{ testing.TB }

func (exampleTest) Helper()                  {}
func (exampleTest) Context() context.Context { return context.Background() }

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
