package checkpoint_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
	"github.com/shmcomm/shmcomm/spmd"
)

// A particle has padding, and unexported, blank and nested fields.
type particle struct {
	Alive bool
	At    [2]float64
	spin  struct {
		axis  int8
		Speed float32
	}
	_    int16
	Mass bfloat16
	ID   int32
}

func particleOf(i int) (p particle) {
	p.Alive, p.At, p.Mass, p.ID = i%3 == 0, [2]float64{float64(i), 0.5}, 0x3f80, int32(-i)
	p.spin.axis, p.spin.Speed = int8(i), float32(i)/4
	return p
}

// shareOf is a rank's list when ranks load what was saved with those counts.
func shareOf[T any](counts []int, c *comm.Comm, value func(int) T) (rows []T) {
	var total int
	var share spmd.Share
	for rank, count := range counts {
		if rank == c.Rank() {
			share = spmd.Share{Start: total, Step: 1, Len: count}
		}
		total += count
	}
	if c.Size() != len(counts) {
		share = spmd.Divide(total, c.Size(), c.Rank(), spmd.Block0)
	}
	for i := range share.All() {
		rows = append(rows, value(i))
	}
	return rows
}

func saveRows[T any](ctx context.Context, c *comm.Comm, dir string, counts []int, value func(int) T) error {
	return checkpoint.Save(ctx, c, dir, checkpoint.Rows("rows", new(shareOf(counts, c, value))))
}

// loadRows also checks that the old list's memory is left alone.
func loadRows[T comparable](ctx context.Context, c *comm.Comm, dir, name string, counts []int, value func(int) T) error {
	old := slices.Repeat([]T{value(-1)}, 50)
	rows := old
	if err := checkpoint.Load(ctx, c, dir, checkpoint.Rows(name, &rows)); err != nil {
		return err
	}
	if want := shareOf(counts, c, value); !slices.Equal(rows, want) || old[0] != value(-1) {
		return fmt.Errorf("got %v; want %v", rows, want)
	}
	return nil
}

func drawHosts(r *rand.Rand, ranks int) (hosts string) {
	for count := 1 + r.IntN(3); len(hosts) < ranks; {
		hosts += string(rune('A' + r.IntN(count)))
	}
	return hosts
}

// testRows saves lists of those lengths, and loads them on as many ranks and on some number.
func testRows[T comparable](t *testing.T, r *rand.Rand, counts []int, value func(int) T) {
	dir := t.TempDir()
	commtest.RunHosts(t, drawHosts(r, len(counts)), func(ctx context.Context, c *comm.Comm) error {
		check(saveRows(ctx, c, dir, counts, value))
		return loadRows(ctx, c, dir, "rows", counts, value)
	})
	commtest.RunHosts(t, drawHosts(r, 1+r.IntN(9)), func(ctx context.Context, c *comm.Comm) error { return loadRows(ctx, c, dir, "rows", counts, value) })
	if t.Failed() {
		t.Fatalf("with %v × %T, in chunks of %d", counts, value(0), store.MaxChunk)
	}
}

func TestRowsLoadOnAnyNumberOfRanks(t *testing.T) {
	defer func(low, high int) { store.MinChunk, store.MaxChunk = low, high }(store.MinChunk, store.MaxChunk)
	r := rand.New(rand.NewPCG(1, 2))
	testRows(t, r, []int{0, 0}, particleOf)
	testRows(t, r, []int{2, 5}, func(int) struct{} { return struct{}{} })
	for i := range 45 / jobtest.Thinning() {
		counts := make([]int, 1+i%9)
		for rank := range counts {
			counts[rank] = r.IntN(3) * r.IntN(30)
		}
		switch store.MinChunk, store.MaxChunk = 1, 100<<r.IntN(6); i % 4 {
		case 1:
			testRows(t, r, counts, func(i int) int { return i })
		case 3:
			testRows(t, r, counts, func(i int) [2][20]int32 { return [2][20]int32{{int32(i)}, {19: int32(-i)}} })
		default:
			testRows(t, r, counts, particleOf)
		}
	}
}

func TestRowsOfAnotherTypeLoadNothing(t *testing.T) {
	type pair struct {
		A int32
		b float32
	}
	dir := t.TempDir()
	commtest.RunHosts(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		first := []int{1}
		check(checkpoint.Save(ctx, c, dir, checkpoint.Rows("first", &first), checkpoint.Rows("pairs", &[]pair{{1, 2}}), checkpoint.Slice("slice", first)))
		first = nil
		for i, item := range []checkpoint.Item{
			checkpoint.Rows("pairs", new([]struct {
				A int32
				B float32
			})),
			checkpoint.Rows("pairs", new([]struct {
				A int64
				b float32
			})),
			checkpoint.Rows("pairs", new([]struct {
				b float32
				A int32
			})),
			checkpoint.Rows("pairs", new([]struct{ A int32 })),
			checkpoint.Rows("pairs", new([][1]pair)),
			checkpoint.Slice("pairs", make([]pair, 2)),
			checkpoint.Value("pairs", new([]pair)),
		} {
			err := checkpoint.Load(ctx, c, dir, checkpoint.Rows("first", &first), item)
			wantError(t, err, comm.ErrMismatch, "it is rows of struct{A int32; b float32}, not")
			if errors.Is(err, checkpoint.ErrNoItem) || first != nil {
				t.Errorf("item %d: %v, and the list is %v", i, err, first)
			}
		}
		wantError(t, checkpoint.Load(ctx, c, dir, checkpoint.Rows("slice", &first)), comm.ErrMismatch, "1 × int64, not rows of int64")
		return nil
	})
}

func TestMistakesWithRowsAreErrorsOnEveryRank(t *testing.T) {
	dir := t.TempDir()
	commtest.RunHosts(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		save := func(item checkpoint.Item) error {
			return checkpoint.Save(ctx, c, dir, []checkpoint.Item{checkpoint.Rows("a", new([]int)), item}[c.Rank()])
		}
		wantError(t, save(checkpoint.Rows[int]("a", nil)), comm.ErrInvalid, "rank 1", "nil")
		wantError(t, save(checkpoint.Rows("a", new([]struct{ Name string }))), comm.ErrInvalid, "rank 1", "cannot hold struct")
		wantError(t, save(checkpoint.Rows("a", new([]struct{ _ *int }))), comm.ErrInvalid, "rank 1", "cannot hold struct")
		wantError(t, save(checkpoint.Rows("a", new([]float64))), comm.ErrMismatch, `rank 1 gave item "a", rows of float64`)
		return save(checkpoint.Rows("a", &[]int{1}))
	})
}

func TestDamagedRowsLoadNothing(t *testing.T) {
	dir := t.TempDir()
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error { return saveRows(ctx, c, dir, []int{1, 2}, particleOf) })
	path := files(dir, "*.npy")[0]
	entry, good := strings.Split(string(must(os.ReadFile(filepath.Join(dir, "manifest.json")))), "\n")[4], must(os.ReadFile(path))
	flipped := slices.Concat(good[:len(good)-1], []byte{1})
	for _, d := range []struct {
		edits []string
		file  []byte
		text  string
	}{
		{nil, flipped, "has the checksum"},
		{nil, good[:len(good)-1], "too short"},
		{[]string{"[1,2]", "[1,1]"}, good, "do not add up"},
		{[]string{"[1,2]", "[-1,4]"}, good, "do not add up"},
		{[]string{"[1,2]", "[-3]", "[3]", "[-3]"}, good, "do not add up"},
		{[]string{"[1,2]", "[4611686018427387904]", "[3]", "[4611686018427387904]"}, good, "has the shape (3,)"},
		{[]string{"[3]", "[]"}, good, `of the kind "rows"`},
	} {
		putManifest(dir, 2, strings.NewReplacer(d.edits...).Replace(entry))
		check(os.WriteFile(path, d.file, 0o666))
		commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
			var rows []particle
			if wantError(t, checkpoint.Load(ctx, c, dir, checkpoint.Rows("rows", &rows)), nil, d.text); rows != nil {
				t.Errorf("after %q the list is %v", d.text, rows)
			}
			return nil
		})
	}
}

func TestAMissingItemIsErrNoItemOnEveryRank(t *testing.T) {
	dir := saved(t, "A", 4, 1)
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		s := newState(ctx, c, 4, 5)
		for _, item := range []checkpoint.Item{checkpoint.Rows("new", new([]int)), checkpoint.Value("new", new(int)), checkpoint.Field("new", s.flow)} {
			err := checkpoint.Load(ctx, c, dir, append(s.items(), item)...)
			wantError(t, err, checkpoint.ErrNoItem, `no item "new"`)
			wantError(t, err, comm.ErrMismatch)
		}
		return cmp.Or(s.is(5), checkpoint.Load(ctx, c, dir, s.items()...), s.is(1))
	})
}

func TestSlicesAndFieldsOfStructsAreSavedWhateverTheirPadding(t *testing.T) {
	type padded struct {
		Kind int8
		Mass float64
	}
	dir := t.TempDir()
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		slice, field := make([]padded, 1), must(grid.NewField[particle](must(grid.New(ctx, c, grid.Config{Shape: []int{2}})), 0))
		copy(sys.Bytes(slice), bytes.Repeat([]byte{byte(c.Rank())}, 16))
		slice[0].Kind, slice[0].Mass, field.Data[0] = 1, 2, particleOf(c.Rank())
		items := []checkpoint.Item{checkpoint.Slice("slice", slice), checkpoint.Field("field", field)}
		check(checkpoint.Save(ctx, c, dir, items...))
		slice[0].Kind, field.Data[0] = int8(c.Rank()), particle{}
		wantError(t, checkpoint.Save(ctx, c, dir, items...), comm.ErrMismatch, "checksum")
		if check(checkpoint.Load(ctx, c, dir, items...)); slice[0] != (padded{1, 2}) || field.Data[0] != particleOf(c.Rank()) {
			t.Errorf("got %v and %v", slice, field.Data)
		}
		return nil
	})
}
