package comm_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/shmcomm/shmcomm/comm"
)

// Each rank passes its number to the next. Without a launcher there is one
// rank, which is its own neighbour; under "shmrun -n 4" there are four.
func Example() {
	comm.Main(func(ctx context.Context, world *comm.Comm) error {
		rank, size := world.Rank(), world.Size()
		got := make([]int, 1)
		status, err := comm.Sendrecv(ctx, world, got, (rank+size-1)%size, []int{rank}, (rank+1)%size, 0)
		if err != nil {
			return err
		}
		fmt.Printf("rank %d of %d got %v from rank %d\n", rank, size, got, status.Source)
		return nil
	})
	// Output: rank 0 of 1 got [0] from rank 0
}

func ExampleInit() {
	world, err := comm.Init(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("rank", world.Rank(), "of", world.Size())
	if err := world.Close(); err != nil {
		log.Fatal(err)
	}
}

func ExampleSendValue() {
	run(2, func(ctx context.Context, world *comm.Comm) error {
		if world.Rank() == 1 {
			return comm.SendValue(ctx, world, map[string]int{"apples": 3}, 0, 7)
		}
		counts, status, err := comm.RecvValue[map[string]int](ctx, world, comm.AnySource, comm.AnyTag)
		fmt.Println(counts, "from rank", status.Source, "with tag", status.Tag)
		return err
	})
	// Output: map[apples:3] from rank 1 with tag 7
}

func ExampleRecv_truncated() {
	run(2, func(ctx context.Context, world *comm.Comm) error {
		if world.Rank() == 1 {
			return comm.Send(ctx, world, []float64{1, 2, 3}, 0, 0)
		}
		status, err := comm.Recv(ctx, world, make([]float64, 2), 1, 0)
		if errors.Is(err, comm.ErrTruncated) {
			fmt.Println("it needed room for", status.Count)
			return nil
		}
		return err
	})
	// Output: it needed room for 3
}

// Ranks in a line swap their edges. The two at the ends have NoRank as a neighbour.
func ExampleWaitAll() {
	run(3, func(ctx context.Context, world *comm.Comm) error {
		rank := world.Rank()
		left, right := rank-1, rank+1
		if rank == 0 {
			left = comm.NoRank
		}
		if right == world.Size() {
			right = comm.NoRank
		}
		row := []int{0, 10 * (rank + 1), 0}
		err := comm.WaitAll(ctx,
			comm.Irecv(world, row[:1], left, 0), comm.Isend(world, row[1:2], left, 0),
			comm.Irecv(world, row[2:], right, 0), comm.Isend(world, row[1:2], right, 0))
		fmt.Println(row)
		return err
	})
	// Unordered output:
	// [0 10 20]
	// [10 20 30]
	// [20 30 0]
}

func ExampleComm_Split() {
	run(3, func(ctx context.Context, world *comm.Comm) error {
		team, err := world.Split(ctx, world.Rank()%2, 0)
		if err != nil {
			return err
		}
		fmt.Printf("rank %d is %d of %d in its team\n", world.Rank(), team.Rank(), team.Size())
		return team.Close()
	})
	// Unordered output:
	// rank 0 is 0 of 2 in its team
	// rank 1 is 0 of 1 in its team
	// rank 2 is 1 of 2 in its team
}

func ExampleAlloc() {
	run(2, func(ctx context.Context, world *comm.Comm) error {
		grid, err := comm.Alloc[float32](world, 1<<20)
		if err != nil {
			return err
		}
		defer comm.Free(world, grid)
		if world.Rank() == 1 {
			grid[1000] = 0.5
			return comm.Send(ctx, world, grid, 0, 0)
		}
		_, err = comm.Recv(ctx, world, grid, 1, 0)
		fmt.Println(grid[1000])
		return err
	})
	// Output: 0.5
}
