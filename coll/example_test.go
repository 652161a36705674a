package coll_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
)

// onThreeRanks stands for comm.Main under "shmrun -n 3".
func onThreeRanks(run func(context.Context, *comm.Comm) error) {
	if err := (conformance.Job{Layout: "AAA"}).Run(run); err != nil {
		fmt.Println(err)
	}
}

func ExampleAllreduce() {
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		gradient := []float32{0.5, float32(world.Rank())}
		err := coll.Allreduce(ctx, world, gradient, gradient, coll.Sum) // in place
		fmt.Println(gradient)
		return err
	})
	// Output:
	// [1.5 3]
	// [1.5 3]
	// [1.5 3]
}

// Only the root knows how long the value is.
func ExampleBcastValue() {
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		var settings map[string]int
		if world.Rank() == 0 {
			settings = map[string]int{"steps": 100}
		}
		settings, err := coll.BcastValue(ctx, world, settings, 0)
		if world.Rank() == 2 {
			fmt.Println(settings)
		}
		return err
	})
	// Output: map[steps:100]
}

// Each rank learns where its records start in a common file.
func ExampleExscanValue() {
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		records := 10 * (world.Rank() + 1)
		start, err := coll.ExscanValue(ctx, world, records, coll.Sum)
		fmt.Printf("rank %d writes %d from %d\n", world.Rank(), records, start)
		return err
	})
	// Unordered output:
	// rank 0 writes 10 from 0
	// rank 1 writes 20 from 10
	// rank 2 writes 30 from 30
}

func ExampleScatter() {
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		var all []int // needed only at the root
		if world.Rank() == 0 {
			all = []int{1, 2, 3, 4, 5, 6}
		}
		mine := make([]int, 2)
		err := coll.Scatter(ctx, world, mine, all, 0)
		fmt.Println(world.Rank(), mine)
		return err
	})
	// Unordered output:
	// 0 [1 2]
	// 1 [3 4]
	// 2 [5 6]
}

// Parts of one buffer say how much comes from each rank, and where it goes.
func ExampleAllgatherv() {
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		vector := make([]int, 6)
		parts := [][]int{vector[:1], vector[1:3], vector[3:]}
		mine := parts[world.Rank()]
		for i := range mine {
			mine[i] = world.Rank()
		}
		err := coll.Allgatherv(ctx, world, parts, mine)
		if world.Rank() == 0 {
			fmt.Println(vector)
		}
		return err
	})
	// Output: [0 1 1 2 2 2]
}

func ExampleAlltoallValue() {
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		letters := make([]string, world.Size())
		for to := range letters {
			letters[to] = fmt.Sprintf("%d→%d", world.Rank(), to)
		}
		received, err := coll.AlltoallValue(ctx, world, letters)
		if world.Rank() == 1 {
			fmt.Println(received)
		}
		return err
	})
	// Output: [0→1 1→1 2→1]
}

func ExampleMaxLoc() {
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		seconds := []float64{1.5, 4.25, 2}[world.Rank()]
		slowest, err := coll.ReduceValue(ctx, world, coll.Loc[float64]{Value: seconds, Index: world.Rank()}, coll.MaxLoc, 0)
		if world.Rank() == 0 {
			fmt.Printf("rank %d took %v s\n", slowest.Index, slowest.Value)
		}
		return err
	})
	// Output: rank 1 took 4.25 s
}

// An operator that is not commutative sees its operands in rank order.
func ExampleNewOp() {
	join := coll.NewOp(func(a, b string) string { return a + "/" + b }, false)
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		path, err := coll.ReduceValue(ctx, world, strings.Repeat("x", world.Rank()+1), join, 0)
		if world.Rank() == 0 {
			fmt.Println(path)
		}
		return err
	})
	// Output: x/xx/xxx
}

// The sum is on its way while the rank does something else.
func ExampleIallreduce() {
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		residual := []float64{0.25}
		request := coll.Iallreduce(world, residual, residual, coll.Sum)
		other := strings.Repeat("work ", 2) // anything that leaves residual alone
		_, err := request.Wait(ctx)
		fmt.Println(other, residual)
		return err
	})
	// Output:
	// work work  [0.75]
	// work work  [0.75]
	// work work  [0.75]
}

// Any collective can be made non-blocking.
func ExampleStart() {
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		var names []string
		request := coll.Start(world, func(ctx context.Context, c *comm.Comm) (err error) {
			names, err = coll.GatherValue(ctx, c, fmt.Sprint("rank", c.Rank()), 0)
			return err
		})
		_, err := request.Wait(ctx)
		if world.Rank() == 0 {
			fmt.Println(names)
		}
		return err
	})
	// Output: [rank0 rank1 rank2]
}

// Rank 2 does not know who will write to it.
func ExampleExchange() {
	onThreeRanks(func(ctx context.Context, world *comm.Comm) error {
		out := map[int][]string{}
		if world.Rank() == 1 {
			out[2] = []string{"hello", "there"}
		}
		in, err := coll.Exchange(ctx, world, out)
		for from, words := range in {
			fmt.Println("rank", world.Rank(), "got", words, "from rank", from)
		}
		return err
	})
	// Output: rank 2 got [hello there] from rank 1
}
