package spawn_test

import (
	"context"
	"fmt"
	"log"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spawn"
)

// sumSquares is every rank's part.
func sumSquares(ctx context.Context, world *comm.Comm) error {
	sum, err := coll.AllreduceValue(ctx, world, world.Rank()*world.Rank(), coll.Sum)
	if err == nil && world.Rank() == 0 {
		fmt.Println(world.Size(), "processes:", sum)
	}
	return err
}

func ExampleWorker() {
	spawn.Worker(sumSquares) // first in main
	fmt.Println("only the first process gets here")
	// Output: only the first process gets here
}

func ExampleRun() {
	spawn.Worker(sumSquares)
	for _, n := range []int{2, 4} {
		if err := spawn.Run(context.Background(), n, sumSquares); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 2 processes: 1
	// 4 processes: 14
}
