package grid_test

import (
	"context"
	"fmt"
	"log"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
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

// Two ranks have one and three cells of a ring. Each puts 1 in its cells and its ghosts.
func ExampleField_Reduce() {
	// This stands for comm.Main under "shmrun -n 2".
	err := conformance.Job{Layout: "AA"}.Run(func(ctx context.Context, world *comm.Comm) error {
		g, err := grid.New(ctx, world, grid.Config{Shape: []int{4}, Periodic: []bool{true}, Sizes: [][]int{{1, 3}}})
		if err != nil {
			return err
		}
		f, err := grid.NewField[int](g, 1)
		if err != nil {
			return err
		}
		for i := range f.Data {
			f.Data[i] = 1
		}
		err = f.Reduce(ctx, grid.Faces, coll.Sum)
		fmt.Println(f.Data)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// [1 3 1]
	// [1 2 1 2 1]
}
