// Cg solves A·x = A·1 by conjugate gradients, with the rows of A divided among
// the ranks. A comes from a Matrix Market file (coordinate, real, symmetric or
// general) or, with no file, is the 2-D Poisson problem on a square grid.
//
//	shmrun -n 4 cg [-grid 100] [-iterations N] [matrix.mtx]
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

type options struct {
	files      []string
	grid       int
	iterations int
}

func main() {
	var opts options
	flag.IntVar(&opts.grid, "grid", 100, "`points` along each side of the Poisson problem")
	flag.IntVar(&opts.iterations, "iterations", 0, "give up after this `many` (default 100 for each row)")
	flag.Parse()
	opts.files = flag.Args()
	comm.Main(func(ctx context.Context, world *comm.Comm) error {
		return run(ctx, world, opts, os.Stdout)
	})
}

// run leaves it to rank 0 to report a bad file or an unsuitable matrix.
func run(ctx context.Context, world *comm.Comm, opts options, out io.Writer) error {
	var whole matrix
	var loadErr error
	if world.Rank() == 0 {
		whole, loadErr = load(opts)
	}
	n, err := coll.BcastValue(ctx, world, len(whole), 0)
	if err != nil || n == 0 {
		return cmp.Or(err, loadErr)
	}
	each, row := (n-1)/world.Size()+1, -1
	rows, err := coll.Shuffle(ctx, world, nil, whole, func([]entry) int { row++; return row / each })
	if err != nil {
		return err
	}
	s, err := newSolver(ctx, world, rows, each*world.Rank())
	if err != nil {
		return err
	}

	start := time.Now()
	result, err := s.solve(ctx, cmp.Or(opts.iterations, 100*n))
	if world.Rank() != 0 && (err == nil || errors.Is(err, errUnsolved)) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "rows %d, ranks %d\niterations %d\nresidual %.1e\ntime %v\nmax error %.1e\n",
		n, world.Size(), result.iterations, result.residual, time.Since(start).Round(time.Microsecond), result.maxError)
	return err
}

func load(opts options) (matrix, error) {
	const maxGrid = 5000
	switch {
	case len(opts.files) > 1:
		return nil, fmt.Errorf("want one matrix file, after any flags; got %q", opts.files)
	case opts.iterations < 0:
		return nil, errors.New("-iterations must not be negative")
	case len(opts.files) == 1:
		return readFile(opts.files[0])
	case opts.grid < 1 || opts.grid > maxGrid:
		return nil, fmt.Errorf("-grid must be from 1 to %d", maxGrid)
	}
	return poisson(opts.grid), nil
}
