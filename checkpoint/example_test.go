package checkpoint_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"strings"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/testing/conformance"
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

// onRanks stands for comm.Main under "shmrun -n".
func onRanks(n int, run func(context.Context, *comm.Comm) error) {
	if err := (conformance.Job{Layout: strings.Repeat("A", n)}).Run(run); err != nil {
		fmt.Println(err)
	}
}

// Three ranks save their particles, and one goes on with them all.
func ExampleRows() {
	type particle struct {
		ID int
		At [2]float64
	}
	dir, err := os.MkdirTemp("", "particles")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	onRanks(3, func(ctx context.Context, world *comm.Comm) error {
		var mine []particle
		for i := range world.Rank() {
			mine = append(mine, particle{10*world.Rank() + i, [2]float64{0.5, 2}})
		}
		return checkpoint.Save(ctx, world, dir, checkpoint.Rows("particles", &mine))
	})
	onRanks(1, func(ctx context.Context, world *comm.Comm) error {
		var particles, tracers []particle
		if err := checkpoint.Load(ctx, world, dir, checkpoint.Rows("particles", &particles)); err != nil {
			return err
		}
		err := checkpoint.Load(ctx, world, dir, checkpoint.Rows("tracers", &tracers))
		fmt.Println(particles, errors.Is(err, checkpoint.ErrNoItem))
		return nil
	})
	// Output: [{10 [0.5 2]} {20 [0.5 2]} {21 [0.5 2]}] true
}
