// Fft finds the waves in a square image, by a parallel Fourier transform. Each rank
// transforms whole rows; grid.Copy gives it whole columns instead; and it transforms those.
//
//	shmrun -n 4 fft [-size 256] [-o spectrum.npy]
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"math/bits"
	"math/cmplx"
	"os"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/grid"
)

const minSize, maxSize = 16, 16384

func main() {
	size := flag.Int("size", 256, "`cells` along each side; a power of two")
	path := flag.String("o", "", "`file` for the transform, as numpy.fft.fft2 would give it")
	flag.Parse()
	comm.Main(func(ctx context.Context, world *comm.Comm) error { return run(ctx, world, *size, *path, os.Stdout) })
}

func run(ctx context.Context, world *comm.Comm, n int, path string, out io.Writer) error {
	if n < minSize || n > maxSize || n&(n-1) != 0 {
		return fmt.Errorf("-size must be a power of two from %d to %d", minSize, maxSize)
	}
	byRows, err := grid.New(ctx, world, grid.Config{Shape: []int{n, n}, Ranks: []int{0, 1}})
	if err != nil {
		return err
	}
	defer byRows.Close()
	byColumns, err := grid.New(ctx, world, grid.Config{Shape: []int{n, n}, Ranks: []int{1, 0}})
	if err != nil {
		return err
	}
	defer byColumns.Close()
	rows, err := grid.NewField[complex128](byRows, 0)
	if err != nil {
		return err
	}
	columns, err := grid.NewField[complex128](byColumns, 0)
	if err != nil {
		return err
	}

	start, size := byRows.Block(world.Rank())
	for y := start[0]; y < start[0]+size[0]; y++ {
		row := rows.Data[rows.Index(y, 0):][:n]
		for x := range row {
			row[x] = cmplx.Rect(2, 2*math.Pi*float64(3*y+5*x)/float64(n)) + cmplx.Rect(0.5, 2*math.Pi*float64(7*y+12*x)/float64(n))
		}
		transform(row, n, 1)
	}
	if err := grid.Copy(ctx, columns, rows); err != nil {
		return err
	}
	var found string
	start, size = byColumns.Block(world.Rank())
	for x := start[1]; x < start[1]+size[1]; x++ {
		transform(columns.Data[columns.Index(0, x):], n, columns.Stride[0])
		for y := range n {
			if height := cmplx.Abs(columns.Data[columns.Index(y, x)]) / float64(n*n); height > 1e-6 {
				found += fmt.Sprintf("a wave of height %.3f, with %d periods down and %d across\n", height, y, x)
			}
		}
	}

	all, err := coll.GatherValue(ctx, world, found, 0)
	for _, lines := range all {
		fmt.Fprint(out, lines)
	}
	if err != nil || path == "" {
		return err
	}
	return columns.WriteFile(ctx, path)
}

// transform is a radix-2 FFT, in place, of n values that lie stride apart.
func transform(v []complex128, n, stride int) {
	for i := range n {
		if j := int(bits.Reverse(uint(i)) >> bits.LeadingZeros(uint(n-1))); i < j {
			v[i*stride], v[j*stride] = v[j*stride], v[i*stride]
		}
	}
	for half := 1; half < n; half *= 2 {
		for k := range half {
			turn := cmplx.Rect(1, -math.Pi*float64(k)/float64(half))
			for i := k; i < n; i += 2 * half {
				even, odd := v[i*stride], turn*v[(i+half)*stride]
				v[i*stride], v[(i+half)*stride] = even+odd, even-odd
			}
		}
	}
}
