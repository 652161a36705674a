package grid_test

import (
	"context"
	"fmt"
	"log"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/grid"
)

// Run alone, this is a ring of five cells on one rank, which is its own neighbor.
func Example() {
	ctx := context.Background()
	world, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer world.Close()
	g, err := grid.New(ctx, world, grid.Config{Shape: []int{5}, Periodic: []bool{true}})
	if err != nil {
		log.Fatal(err)
	}
	f, err := grid.NewField[int](g, 2)
	if err != nil {
		log.Fatal(err)
	}

	start, size := g.Block(world.Rank())
	for x := start[0]; x < start[0]+size[0]; x++ {
		f.Data[f.Index(x)] = 10 + x
	}
	if err := f.Exchange(ctx, grid.Faces); err != nil {
		log.Fatal(err)
	}
	fmt.Println(f.Data)
	// Output: [13 14 10 11 12 13 14 10 11]
}
