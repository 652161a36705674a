// Train fits a linear model by data-parallel gradient descent. Each rank holds a
// share of the samples and a copy of the weights. One allreduce a step adds up
// the gradients, and gives every rank the same bits, so the copies never drift.
//
//	shmrun -n 4 train [-samples 20000] [-features 100] [-steps 50]
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/spmd"
)

const (
	rate     = 0.25
	noise    = 0.1     // in the targets; its square is about the least loss to hope for
	maxCells = 1 << 30 // samples × features
)

func main() {
	samples := flag.Int("samples", 20000, "`number` of samples over all ranks")
	features := flag.Int("features", 100, "`number` of weights")
	steps := flag.Int("steps", 50, "`number` of steps")
	flag.Parse()
	comm.Main(func(ctx context.Context, world *comm.Comm) error {
		_, err := train(ctx, world, *samples, *features, *steps, os.Stdout)
		return err
	})
}

func train(ctx context.Context, world *comm.Comm, samples, features, steps int, out io.Writer) ([]float32, error) {
	if features < 1 || samples < features || samples > maxCells/features || steps < 1 {
		return nil, fmt.Errorf("want 1 ≤ features ≤ samples, samples × features ≤ %d, and at least one step", maxCells)
	}
	truth := normals(0, features)
	var inputs [][]float32
	var targets []float32
	for i := range spmd.Divide(samples, world.Size(), world.Rank(), spmd.Block).All() {
		draws := normals(i+1, features+1) // seeded by sample, so any number of ranks has the same data
		inputs = append(inputs, draws[:features])
		targets = append(targets, dot(truth, draws)+noise*draws[features])
	}

	printer := spmd.Printer{Out: out}
	weights := make([]float32, features)
	sums := make([]float32, features+1) // the gradient, then the loss: one call carries both
	start := time.Now()
	for step := 1; step <= steps; step++ {
		clear(sums)
		for i, input := range inputs {
			miss := dot(weights, input) - targets[i]
			for j, x := range input {
				sums[j] += miss * x
			}
			sums[features] += miss * miss
		}
		if err := coll.Allreduce(ctx, world, sums, sums, coll.Sum); err != nil {
			return nil, err
		}
		for j := range weights {
			weights[j] -= rate * sums[j] / float32(samples)
		}
		if step == 1 || step%10 == 0 || step == steps {
			if err := printer.PrintfFrom(ctx, world, 0, "step %d: loss %.4f", step, sums[features]/float32(samples)); err != nil {
				return nil, err
			}
		}
	}
	timing, err := spmd.Times(ctx, world, time.Since(start))
	if err != nil {
		return nil, err
	}
	return weights, printer.PrintfFrom(ctx, world, 0, "time: %v", timing)
}

func normals(seed, n int) []float32 {
	random := rand.New(rand.NewPCG(1, uint64(seed)))
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

func dot(weights, input []float32) (sum float32) {
	for i, w := range weights {
		sum += w * input[i]
	}
	return sum
}
