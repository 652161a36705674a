package grid_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/job/inprocess"
	"github.com/shmcomm/shmcomm/internal/progress"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// cells yields every cell of a box in order. The slice is reused.
func cells(start, size []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		if slices.Contains(size, 0) {
			return
		}
		for cell := slices.Clone(start); yield(cell); {
			axis := len(cell) - 1
			for ; axis >= 0 && cell[axis] == start[axis]+size[axis]-1; axis-- {
				cell[axis] = start[axis]
			}
			if axis < 0 {
				return
			}
			cell[axis]++
		}
	}
}

// A sample is a field whose cells can be told from their values.
type sample[T comparable] struct {
	*grid.Field[T]
	grid   *grid.Grid
	config grid.Config
	rank   int
	ghosts []int // on each axis
	value  func(int) T
}

func newSample[T comparable](ctx context.Context, c *comm.Comm, config grid.Config, ghost int, value func(int) T) (*sample[T], error) {
	return newSampleOf(ctx, c, config, slices.Repeat([]int{ghost}, len(config.Shape)), value)
}

func newSampleOf[T comparable](ctx context.Context, c *comm.Comm, config grid.Config, ghosts []int, value func(int) T) (*sample[T], error) {
	g, err := grid.New(ctx, c, config)
	if err != nil {
		return nil, err
	}
	f, err := grid.NewField[T](g, ghosts...)
	return &sample[T]{f, g, config, c.Rank(), ghosts, value}, err
}

// wanted yields each place in Data with its value, if the cells that lie outside the
// block on at most that many axes have their global index, and the rest this rank's mark.
func (s *sample[T]) wanted(outsideOn int) iter.Seq2[[]int, T] {
	return func(yield func([]int, T) bool) {
		start, size := s.grid.Block(s.rank)
		if slices.Contains(size, 0) {
			return
		}
		from, extent := slices.Clone(start), slices.Clone(size)
		for axis := range from {
			from[axis] -= s.ghosts[axis]
			extent[axis] += 2 * s.ghosts[axis]
		}
		for cell := range cells(from, extent) {
			index, outside, exists := 0, 0, true
			for axis, at := range cell {
				n := s.config.Shape[axis]
				index = index*n + (at%n+n)%n
				if at < start[axis] || at >= start[axis]+size[axis] {
					outside++
				}
				exists = exists && (0 <= at && at < n || s.config.Periodic != nil && s.config.Periodic[axis])
			}
			if !exists || outside > outsideOn {
				index = -1 - s.rank
			}
			if !yield(cell, s.value(index)) {
				return
			}
		}
	}
}

// How many axes a cell with a value may be outside the block on.
const nothing, block, faces, corners = -1, 0, 1, 8

func (s *sample[T]) fill(outsideOn int) {
	for cell, v := range s.wanted(outsideOn) {
		s.Data[s.Index(cell...)] = v
	}
}

func (s *sample[T]) check(after string, outsideOn int) error {
	i := 0
	for cell, want := range s.wanted(outsideOn) {
		if s.Index(cell...) != i || s.Data[i] != want {
			return fmt.Errorf("after %s, cell %v is at %d and has %v; want %d and %v", after, cell, s.Index(cell...), s.Data[i], i, want)
		}
		i++
	}
	if i != len(s.Data) {
		return fmt.Errorf("len(Data) is %d; want %d", len(s.Data), i)
	}
	return nil
}

// A scenario is drawn from a seed.
type scenario struct {
	Hosts        string
	One, Other   grid.Config
	Ghosts       [2][]int
	Sizes        engine.Sizes
	Timing       progress.Timing
	Chunk, Waits int
}

func drawScenario(r *rand.Rand) scenario {
	s := scenario{Sizes: engine.DefaultSizes, Timing: progress.UntimedWaits, Chunk: 100 << r.IntN(10), Waits: r.IntN(3)}
	hosts := 1 + r.IntN(3)
	for range []int{1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 12, 18}[r.IntN(12)] {
		s.Hosts += string(rune('A' + r.IntN(hosts)))
	}
	axes := []int{1, 2, 2, 3, 3, 4, 5, 8}[r.IntN(8)]
	shape := make([]int, axes)
	for axis := range shape {
		shape[axis] = 1 + r.IntN(1+r.IntN([]int{1: 300, 60, 20, 8, 4, 8: 2}[axes]))
	}
	for i, config := range []*grid.Config{&s.One, &s.Other} {
		*config = grid.Config{Shape: shape, Ranks: slices.Repeat([]int{1}, axes), Periodic: make([]bool, axes), Sizes: make([][]int, axes)}
		for left, factor := len(s.Hosts), 2; left > 1; factor++ {
			for ; left%factor == 0; left /= factor {
				config.Ranks[r.IntN(axes)] *= factor
			}
		}
		for axis := range axes {
			config.Periodic[axis] = r.IntN(2) == 0
			if r.IntN(3) == 0 {
				config.Sizes[axis] = drawSizes(r, shape[axis], config.Ranks[axis])
			}
			if r.IntN(4) == 0 {
				config.Ranks[axis] = 0
			}
			s.Ghosts[i] = append(s.Ghosts[i], r.IntN([]int{1: 9, 6, 4, 3, 2, 8: 2}[axes]))
		}
		if r.IntN(2) == 0 {
			s.Ghosts[i] = slices.Repeat(s.Ghosts[i][:1], axes)
		}
	}
	s.Sizes.StageSlot = 4 << 10
	if r.IntN(2) == 0 { // messages are cut up, lanes fill, and some must be offered
		s.Sizes.LaneBytes, s.Sizes.EagerLocal, s.Sizes.EagerRemote, s.Sizes.Credits = 16<<10, 50<<r.IntN(5), 50<<r.IntN(5), 4<<10<<r.IntN(6)
	}
	if r.IntN(2) == 0 {
		s.Timing = progress.DefaultTiming
	}
	return s
}

// drawSizes makes uneven blocks, many of them empty.
func drawSizes(r *rand.Rand, cells, blocks int) []int {
	sizes := make([]int, blocks)
	for cells > 0 {
		n := 1 + r.IntN(cells)
		sizes[r.IntN(blocks)] += n
		cells -= n
	}
	return sizes
}

func (s scenario) run(ctx context.Context, f func(context.Context, *comm.Comm) error) error {
	config := collective.Config{Config: engine.Config{Sizes: s.Sizes, Timing: s.Timing, SingleCopy: true}}
	return inprocess.Run(ctx, []rune(s.Hosts), config, func(ctx context.Context, world *collective.Comm) error { return f(ctx, (*comm.Comm)(world)) })
}

func TestEveryGhostCopyAndFileIsRight(t *testing.T) {
	defer func(low, high int) { store.MinChunk, store.MaxChunk = low, high }(store.MinChunk, store.MaxChunk)
	for seed := range 250 / jobtest.Thinning() {
		s, path := drawScenario(rand.New(rand.NewPCG(uint64(seed), 1))), filepath.Join(t.TempDir(), "f.npy")
		store.MinChunk, store.MaxChunk = 1, s.Chunk
		err := s.run(t.Context(), func(ctx context.Context, c *comm.Comm) error {
			switch seed % 6 {
			case 0:
				return play(ctx, c, s, path, func(i int) uint8 { return uint8(i ^ i>>8) })
			case 1:
				return play(ctx, c, s, path, func(i int) int16 { return int16(i) })
			case 2:
				return play(ctx, c, s, path, func(i int) float32 { return float32(i) })
			case 3:
				return play(ctx, c, s, path, func(i int) [3]int32 { return [3]int32{int32(i), 7, int32(-i)} })
			default:
				return play(ctx, c, s, path, func(i int) float64 { return float64(i) })
			}
		})
		if err != nil {
			t.Fatalf("seed %d, %+v:\n%v", seed, s, err)
		}
	}
}

func play[T comparable](ctx context.Context, c *comm.Comm, s scenario, path string, value func(int) T) error {
	one, err := newSampleOf(ctx, c, s.One, s.Ghosts[0], value)
	if err != nil {
		return err
	}
	other, err := newSampleOf(ctx, c, s.Other, s.Ghosts[1], value)
	if err != nil {
		return err
	}
	twin := *one
	if twin.Field, err = grid.NewField[T](one.grid, one.ghosts...); err != nil {
		return err
	}
	steps := []func() error{
		func() error { one.fill(block); return one.Exchange(ctx, grid.Faces) },
		func() error { return one.check("Exchange(Faces)", faces) },
		func() error { one.fill(block); return one.Exchange(ctx, grid.Corners) },
		func() error { return one.check("Exchange(Corners)", corners) },
		func() error { other.fill(nothing); return grid.Copy(ctx, other.Field, one.Field) },
		func() error { return other.check("Copy", block) },
		func() error {
			one.fill(block)
			twin.fill(block)
			requests := []comm.Request{one.Iexchange(grid.Faces), other.Iexchange(grid.Corners), twin.Iexchange(grid.Corners)}
			if err := one.WriteFile(ctx, path); err != nil { // a collective among pending ones
				return err
			}
			slices.Reverse(requests)
			return waits[s.Waits](ctx, requests...)
		},
		func() error { return one.check("Iexchange(Faces)", faces) },
		func() error { return twin.check("Iexchange(Corners)", corners) },
		func() error { return other.check("Iexchange on another grid", corners) },
		func() error { return checkFile(path, s.One.Shape, value) },
		func() error { other.fill(nothing); return other.ReadFile(ctx, path) },
		func() error { return other.check("ReadFile", block) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	start, size := one.grid.Block(c.Rank())
	for axis, sizes := range s.One.Sizes {
		if sizes != nil && size[axis] != sizes[one.grid.Coords(c.Rank())[axis]] {
			return fmt.Errorf("the block has %v cells", size)
		}
	}
	for cell := range cells(start, size) {
		if owner := one.grid.Owner(cell...); owner != c.Rank() {
			return fmt.Errorf("the owner of %v is said to be %d", cell, owner)
		}
	}
	return nil
}

// waits are the ways to finish requests.
var waits = []func(context.Context, ...comm.Request) error{
	comm.WaitAll,
	func(ctx context.Context, requests ...comm.Request) error {
		for range requests {
			if i, _, err := comm.WaitAny(ctx, requests...); err != nil {
				return err
			} else if i < 0 {
				return fmt.Errorf("WaitAny lost a request")
			}
		}
		return nil
	},
	func(_ context.Context, requests ...comm.Request) (err error) {
		for _, r := range requests {
			for done := false; !done && err == nil; {
				_, done, err = r.Test()
			}
		}
		return err
	},
}

// checkFile does not use the package's reader.
func checkFile[T any](path string, shape []int, value func(int) T) error {
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var values []T
	for range cells(make([]int, len(shape)), shape) {
		values = append(values, value(len(values)))
	}
	want, err := binary.Append(nil, binary.LittleEndian, values)
	if header := 10 + binary.LittleEndian.Uint16(file[8:]); header%64 != 0 || !bytes.Equal(file[header:], want) {
		return fmt.Errorf("the file is wrong; its header is %q", file[:header])
	}
	return err
}
