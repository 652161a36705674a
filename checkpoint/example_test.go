package checkpoint_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/comm"
)

// train goes on from the last epoch that was saved, if any was.
func train(ctx context.Context, world *comm.Comm, dir string, epochs int) error {
	weights, epoch := make([]float32, 2), 0
	items := []checkpoint.Item{checkpoint.Slice("weights", weights), checkpoint.Value("epoch", &epoch)}
	if err := checkpoint.Load(ctx, world, dir, items...); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fmt.Println("from epoch", epoch, "with", weights)
	for epoch < epochs {
		weights[0] += 0.5
		epoch++
		if err := checkpoint.Save(ctx, world, dir, items...); err != nil {
			return err
		}
	}
	return nil
}

func Example() {
	ctx := context.Background()
	world, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer world.Close()
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	for _, epochs := range []int{3, 5} {
		if err := train(ctx, world, dir, epochs); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// from epoch 0 with [0 0]
	// from epoch 3 with [1.5 0]
}

func ExampleRows() {
	type particle struct {
		ID int32
		At [2]float64
	}
	ctx := context.Background()
	world, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer world.Close()
	dir, err := os.MkdirTemp("", "particles")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	mine := []particle{{1, [2]float64{0.5, 2}}, {2, [2]float64{3, 4}}}
	if err := checkpoint.Save(ctx, world, dir, checkpoint.Rows("particles", &mine)); err != nil {
		log.Fatal(err)
	}

	var particles, tracers []particle
	err = checkpoint.Load(ctx, world, dir, checkpoint.Rows("particles", &particles))
	fmt.Println(particles, err)
	err = checkpoint.Load(ctx, world, dir, checkpoint.Rows("tracers", &tracers))
	fmt.Println(errors.Is(err, checkpoint.ErrNoItem))
	// Output:
	// [{1 [0.5 2]} {2 [3 4]}] <nil>
	// true
}
