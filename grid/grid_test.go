package grid_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/spmd"
)

// must is for calls that a test does not expect to fail. Package commtest reports the panic.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newField[T any](ctx context.Context, c *comm.Comm, ghost int, shape ...int) *grid.Field[T] {
	return must(grid.NewField[T](must(grid.New(ctx, c, grid.Config{Shape: shape})), ghost))
}

// wantError requires an error of a kind, unless that is nil, and with each of the texts.
func wantError(t *testing.T, err, kind error, texts ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(err.Error(), text) }) {
		t.Errorf("got %v; want %v with %q", err, kind, texts)
	}
}

func TestGeometry(t *testing.T) {
	const none = comm.NoRank
	commtest.Run(t, 6, func(ctx context.Context, c *comm.Comm) error {
		g := must(grid.New(ctx, c, grid.Config{Shape: []int{5, 8}, Ranks: []int{2, 0}, Periodic: []bool{true, false}}))
		y, x := c.Rank()/3, c.Rank()%3
		down, across := spmd.Divide(5, 2, y, spmd.Block0), spmd.Divide(8, 3, x, spmd.Block0)
		pair := func(a, b int) []int { return []int{a, b} }
		inRow := func(x int) int {
			if x < 0 || x > 2 {
				return none
			}
			return 3*y + x
		}
		start, size := g.Block(c.Rank())
		row, column := must(g.Along(ctx, 1)), must(g.Along(ctx, 0))
		for what, got := range map[string][2][]int{
			"Ranks":           {g.Ranks(), {2, 3}},
			"Coords":          {g.Coords(c.Rank()), {y, x}},
			"start":           {start, {down.Start, across.Start}},
			"size":            {size, {down.Len, across.Len}},
			"a periodic axis": {pair(g.Shift(0, 1)), {(c.Rank() + 3) % 6, (c.Rank() + 3) % 6}},
			"right round":     {pair(g.Shift(0, math.MinInt)), {c.Rank(), c.Rank()}},
			"an edge":         {pair(g.Shift(1, 1)), {inRow(x - 1), inRow(x + 1)}},
			"backwards":       {pair(g.Shift(1, -2)), {inRow(x + 2), inRow(x - 2)}},
			"past all":        {pair(g.Shift(1, 3)), {none, none}},
			"Owner":           {{g.Owner(-1, 7), g.Owner(0, -1), g.Owner(0, 8)}, {5, none, none}},
			"Stride":          {must(grid.NewField[int](g, 2)).Stride, {across.Len + 4, 1}},
			"the row":         {must(coll.AllgatherValue(ctx, row, c.Rank())), {3 * y, 3*y + 1, 3*y + 2}},
			"the column":      {must(coll.AllgatherValue(ctx, column, c.Rank())), {x, x + 3}},
		} {
			if !slices.Equal(got[0], got[1]) {
				t.Errorf("rank %d, %s: got %v; want %v", c.Rank(), what, got[0], got[1])
			}
		}
		return errors.Join(row.Close(), column.Close(), g.Close(), g.Close())
	})
}

func TestMistakesInMakingAGridLeaveTheCommunicatorUsable(t *testing.T) {
	good := grid.Config{Shape: []int{4, 4}}
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		for _, bad := range []struct {
			config grid.Config
			kind   error
			text   string
		}{
			{grid.Config{}, comm.ErrInvalid, "0 axes"},
			{grid.Config{Shape: make([]int, 9)}, comm.ErrInvalid, "9 axes"},
			{grid.Config{Shape: []int{4, 0}}, comm.ErrInvalid, "at least one cell"},
			{grid.Config{Shape: []int{1 << 40, 1 << 40}}, comm.ErrInvalid, "limit"},
			{grid.Config{Shape: good.Shape, Ranks: []int{3}}, comm.ErrInvalid, "Ranks has 1"},
			{grid.Config{Shape: good.Shape, Ranks: []int{2, 0}}, comm.ErrInvalid, "3 ranks"},
			{grid.Config{Shape: good.Shape, Ranks: []int{-1, -3}}, comm.ErrInvalid, "3 ranks"},
			{grid.Config{Shape: good.Shape, Periodic: []bool{true}}, comm.ErrInvalid, "Periodic has 1"},
			{grid.Config{Shape: good.Shape, Sizes: [][]int{{1, 1, 2}}}, comm.ErrInvalid, "Sizes has 1"},
			{grid.Config{Shape: good.Shape, Sizes: [][]int{nil, {1, 1, 1}}}, comm.ErrInvalid, "Sizes[1] sums to 3"},
			{grid.Config{Shape: good.Shape, Sizes: [][]int{{}, nil}}, comm.ErrInvalid, "Sizes[0] sums to 0"},
			{grid.Config{Shape: good.Shape, Sizes: [][]int{{4, -1, 1}, nil}}, comm.ErrInvalid, "Sizes[0][1] is -1"},
			{grid.Config{Shape: good.Shape, Sizes: [][]int{{1, 3}, nil}}, comm.ErrInvalid, "Sizes makes Ranks [2 0]"},
			{grid.Config{Shape: good.Shape, Sizes: [][]int{{1, 1, 2}, nil}, Ranks: []int{1, 3}}, comm.ErrInvalid, "Ranks[0] is 1"},
			{grid.Config{Shape: good.Shape, Sizes: [][]int{{1, 0, 3}, nil}}, comm.ErrMismatch, "axis 0 cut at [1 1]"},
			{grid.Config{Shape: []int{4, 5}}, comm.ErrMismatch, "rank 2 gave 4 × 5 cells"},
			{grid.Config{Shape: good.Shape, Periodic: []bool{false, true}}, comm.ErrMismatch, "periodic"},
		} {
			_, err := grid.New(ctx, c, []grid.Config{good, good, bad.config}[c.Rank()])
			wantError(t, err, bad.kind, "grid.New: rank 2", bad.text)
		}
		g := must(grid.New(ctx, c, good))
		_, err := g.Along(ctx, c.Rank())
		wantError(t, err, nil, "grid.Along", "rank 1 gave axes [1]")
		_, err = g.Along(ctx, 0, 0)
		wantError(t, err, comm.ErrInvalid, "must differ")
		_, err = grid.NewField[string](g, 1)
		wantError(t, err, comm.ErrInvalid, "grid.NewField", "pointers")
		_, err = grid.NewField[int](g, -1)
		wantError(t, err, comm.ErrInvalid, "ghost is -1")
		_, err = grid.NewField[int](g, 1, -2)
		wantError(t, err, comm.ErrInvalid, "ghost is -2")
		_, err = grid.NewField[int](g)
		wantError(t, err, comm.ErrInvalid, "0 depths")
		_, err = grid.NewField[int](g, 1, 1, 1)
		wantError(t, err, comm.ErrInvalid, "3 depths")
		_, err = grid.NewField[[1 << 20]int](g, 1<<20)
		wantError(t, err, comm.ErrInvalid, "cannot allocate")
		return must(grid.NewField[struct{}](g, 1)).Exchange(ctx, grid.Corners)
	})
}

func TestNilIsInvalid(t *testing.T) {
	ctx := t.Context()
	_, err := grid.New(ctx, nil, grid.Config{})
	wantError(t, err, comm.ErrInvalid)
	_, err = grid.NewField[int](nil, 0)
	wantError(t, err, comm.ErrInvalid)
	_, err = (*grid.Grid)(nil).Along(ctx)
	wantError(t, err, comm.ErrInvalid)
	for _, f := range []*grid.Field[int]{nil, {}} {
		for _, err := range []error{
			f.Reduce(ctx, grid.Faces, coll.Sum),
			f.Exchange(ctx, grid.Faces), comm.WaitAll(ctx, f.Iexchange(grid.Faces)), grid.Copy(ctx, f, f), f.WriteFile(ctx, "x"), f.ReadFile(ctx, "x"),
		} {
			wantError(t, err, comm.ErrInvalid, "NewField")
		}
	}
}

func TestIndexRefusesACellThatIsNotHere(t *testing.T) {
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		f := newField[int](ctx, c, 1, 3, 4)
		if end := f.Index(3, 5); end != len(f.Data) {
			t.Errorf("the end of the last row is at %d", end)
		}
		for _, cell := range [][]int{{-2, 0}, {4, 0}, {0, -2}, {0, 6}, {0}} {
			func() {
				defer func() { wantError(t, fmt.Errorf("%v", recover()), nil, "grid.Index") }()
				f.Index(cell...)
			}()
		}
		return nil
	})
}
