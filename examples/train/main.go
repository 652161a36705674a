// Train fits a linear model by data-parallel gradient descent. Each host holds one copy of
// the samples, which are dealt out to the ranks afresh at every step. The gradient is worked
// out in buckets, and each is added up over the ranks, as bfloat16, while the next is being
// computed. Every rank gets the same bits, so their copies of the weights never drift.
// Every fourth step waits for each bucket at once, to show what the overlap saves. That may be
// nothing unless a core is spare, or the ranks wait for a network.
// If ranks die, the rest share out their samples and carry on.
//
//	shmrun -n 4 -keep-going train [-samples 20000] [-features 100] [-steps 50]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/half"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/spmd"
)

const (
	rate     = 0.25
	noise    = 0.1 // in the targets; its square is about the least loss to hope for
	buckets  = 4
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
	m := model{weights: make([]float32, features)}
	for c := world; ; {
		err := m.catchUp(ctx, c)
		if err == nil {
			err = m.fit(ctx, c, samples, steps, out)
		}
		if err == nil {
			err = coll.Barrier(ctx, c) // no rank leaves while another may need its weights
		}
		if !errors.Is(err, comm.ErrPeerGone) {
			return m.weights, err
		}
		if c, err = c.Shrink(ctx); err != nil {
			return nil, err
		}
	}
}

// A model is all that must outlive a death. Every rank has a copy.
type model struct {
	step    int // the last that was taken
	weights []float32
}

// catchUp gives all ranks the model that is furthest on, since a step that failed here may have succeeded elsewhere.
func (m *model) catchUp(ctx context.Context, c *comm.Comm) error {
	steps := make([]int, c.Size())
	if err := coll.Allgather(ctx, c, steps, []int{m.step}); err != nil {
		return err
	}
	step, weights := slices.Max(steps), slices.Clone(m.weights) // a call that fails may leave its buffer half written
	if err := coll.Bcast(ctx, c, weights, slices.Index(steps, step)); err != nil {
		return err
	}
	m.step, m.weights = step, weights
	return nil
}

// fit takes the steps that remain.
func (m *model) fit(ctx context.Context, c *comm.Comm, samples, steps int, out io.Writer) error {
	features := len(m.weights)
	data, err := hierarchy.Share(ctx, c, samples*(features+1), func(cells []float32) error {
		invent(cells, features)
		return nil
	})
	if err != nil {
		return err
	}
	defer data.Close()
	rows := slices.Collect(slices.Chunk(data.Data, features+1)) // a sample's inputs, then its target

	printer := spmd.Printer{Out: out}
	weights, gradient, sums := m.weights, make([]float32, features), make([]half.BFloat16, features)
	var overlapped, serial []time.Duration // of the steps
	start := time.Now()
	for step := m.step + 1; step <= steps; step++ {
		began, overlap := time.Now(), step%4 != 0
		var batch [][]float32
		var misses []float32
		loss := []float32{0}
		for i := range spmd.Divide(samples, c.Size(), (c.Rank()+step)%c.Size(), spmd.Block).All() {
			miss := dot(weights, rows[i]) - rows[i][features]
			batch, misses = append(batch, rows[i]), append(misses, miss)
			loss[0] += miss * miss
		}
		pending := []comm.Request{coll.Iallreduce(c, loss, loss, coll.Sum)}
		for bucket := range buckets {
			from, to := features*bucket/buckets, features*(bucket+1)/buckets
			backward(gradient[from:to], from, batch, misses)
			half.Narrow(sums[from:to], gradient[from:to])
			pending = append(pending, coll.Iallreduce(c, sums[from:to], sums[from:to], coll.Sum))
			if !overlap || bucket == buckets-1 {
				if err := comm.WaitAll(ctx, pending...); err != nil {
					return err
				}
				pending = pending[:0]
			}
		}
		if overlap {
			overlapped = append(overlapped, time.Since(began))
		} else {
			serial = append(serial, time.Since(began))
		}
		half.Widen(gradient, sums)
		for j := range weights {
			weights[j] -= rate * gradient[j] / float32(samples)
		}
		m.step = step
		if step == 1 || step%10 == 0 || step == steps {
			if err := printer.PrintfFrom(ctx, c, 0, "step %d: loss %.4f", step, loss[0]/float32(samples)); err != nil {
				return err
			}
		}
	}
	timing, err := spmd.Times(ctx, c, time.Since(start))
	if err != nil {
		return err
	}
	return printer.PrintfFrom(ctx, c, 0, "time: %v\n%s", timing, saving(overlapped, serial))
}

// saving compares the median steps of each kind. It is negative if overlapping cost time.
func saving(overlapped, serial []time.Duration) string {
	if len(serial) == 0 {
		return "overlap: too few steps to tell"
	}
	median := func(times []time.Duration) time.Duration { return slices.Sorted(slices.Values(times))[len(times)/2] }
	with, without := median(overlapped), median(serial)
	return fmt.Sprintf("overlap: a step takes %v with it and %v without, so it saves %.1f%%",
		with.Round(time.Microsecond), without.Round(time.Microsecond), 100*float64(without-with)/float64(without))
}

// backward works out a bucket of the gradient, whose first weight is from.
func backward(bucket []float32, from int, batch [][]float32, misses []float32) {
	clear(bucket)
	for i, row := range batch {
		for j, x := range row[from:][:len(bucket)] {
			bucket[j] += misses[i] * x
		}
	}
}

// invent fills in samples that follow from their numbers, so that every host has the same.
func invent(cells []float32, features int) {
	truth := normals(0, features)
	for i := range len(cells) / (features + 1) {
		row := cells[i*(features+1):][:features+1]
		copy(row, normals(i+1, features+1))
		row[features] = dot(truth, row) + noise*row[features]
	}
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
