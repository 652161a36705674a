package grid_test

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/array/npy"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

type (
	float16  uint16
	bfloat16 uint16
)

func (h float16) Float32() float32 {
	sign, rest := uint32(h>>15)<<31, uint32(h&0x7fff)<<13
	if h&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | 0x7f800000 | rest)
	}
	return math.Float32frombits(sign|rest) * 0x1p112
}

func (b bfloat16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

func put(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
}

func names(dir string) (names []string) {
	for _, entry := range must(os.ReadDir(dir)) {
		names = append(names, entry.Name())
	}
	return names
}

func TestABadFileIsRefusedByNameAndChangesNothing(t *testing.T) {
	file := func(descr string, shape ...int) []byte { return append(npy.Encode(descr, shape), make([]byte, 96)...) }
	good, dir := file("<f8", 3, 4), t.TempDir()
	edit := func(old, new string) []byte { return bytes.Replace(good, []byte(old), []byte(new), 1) }
	cases := []struct {
		data []byte
		kind error
		text string
	}{
		{file("<f8", 4, 3), comm.ErrMismatch, "shape (4, 3), not (3, 4)"},
		{file("<f8", 12), comm.ErrMismatch, "shape (12,)"},
		{file("<f8", 1<<62, 1<<62), comm.ErrMismatch, "shape"},
		{file("<i8", 3, 4), comm.ErrMismatch, "type '<i8', not float64"},
		{file("|O", 3, 4), comm.ErrMismatch, "type '|O'"},
		{file("<c8", 3, 4), comm.ErrMismatch, "type '<c8', not float64 or one that converts to that exactly"},
		{file("<M8[s]", 3, 4), comm.ErrMismatch, "type '<M8[s]'"},
		{file("[('x', '<f8')]", 3, 4), comm.ErrMismatch, "structured type struct{x float64}"},
		{edit("'<f8'", "[( )]"), nil, "makes no sense"},
		{good[:len(good)-1], nil, "too short"},
		{good[:20], nil, "ends within its header"},
		{nil, nil, "ends within its header"},
		{edit("\x01\x00", "\x04\x00"), nil, "version 4.0"},
		{[]byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"), nil, "4294967295 bytes"},
		{edit("shape", "shapo"), nil, "makes no sense"},
		{edit("3, 4", "3,-4"), nil, "makes no sense"},
		{[]byte("PK\x03\x04"), nil, "archive is damaged or cut short"},
		{[]byte("1,2,3\n"), nil, "not a .npy file"},
	}
	pathOf := func(i int) string { return filepath.Join(dir, string(rune('a'+i))) }
	for i, c := range cases {
		put(t, pathOf(i), c.data)
	}
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		s := must(newSample(ctx, c, grid.Config{Shape: []int{3, 4}}, 1, asFloat))
		s.fill(block)
		for i, c := range cases {
			wantError(t, s.ReadFile(ctx, pathOf(i)), c.kind, "grid.ReadFile", pathOf(i), c.text)
		}
		wantError(t, s.ReadFile(ctx, filepath.Join(dir, "none")), fs.ErrNotExist, "none")
		wantError(t, s.ReadFile(ctx, dir), nil, "not a regular file")
		wantError(t, s.ReadFile(ctx, pathOf(c.Rank())), comm.ErrMismatch, "rank 1 gave")
		return cmp.Or(s.check("ReadFile", block), s.Exchange(ctx, grid.Faces))
	})
	_, err := grid.FileShape(pathOf(len(cases) - 1))
	wantError(t, err, nil, "grid.FileShape", "not a .npy file")
	for _, data := range [][]byte{good[:len(good)-1], file("<f8", 1<<40), file("<f8", 1<<62, 1<<62)} {
		put(t, pathOf(1), data)
		_, err = grid.FileShape(pathOf(1))
		wantError(t, err, nil, pathOf(1), "too short")
	}
	if shape, err := grid.FileShape(pathOf(0)); !slices.Equal(shape, []int{4, 3}) {
		t.Errorf("FileShape: %v, %v", shape, err)
	}
}

func TestWriteFileRefusesAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f.npy")
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		wantError(t, newField[bfloat16](ctx, c, 0, 4).WriteFile(ctx, path), comm.ErrInvalid, "bfloat16, which NumPy does not have")
		wantError(t, newField[struct{ X [2]bfloat16 }](ctx, c, 0, 4).WriteFile(ctx, path), comm.ErrInvalid, "bfloat16, which NumPy does not have")
		f := newField[int](ctx, c, 0, 4)
		wantError(t, f.WriteFile(ctx, filepath.Join(path, "in")), fs.ErrNotExist, filepath.Join(path, "in"))
		wantError(t, f.WriteFile(ctx, dir), nil, "not a regular file")
		wantError(t, f.WriteFile(ctx, ""), comm.ErrInvalid, "empty")
		return nil
	})
	if left := names(dir); left != nil {
		t.Errorf("left behind: %v", left)
	}
}

func TestHalfFloatsAndBoolsKeepTheirMeaning(t *testing.T) {
	halves, bools := filepath.Join(t.TempDir(), "halves.npy"), filepath.Join(t.TempDir(), "bools.npy")
	put(t, bools, append(npy.Encode("|b1", []int{3}), 0, 1, 2))
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		f := newField[bool](ctx, c, 0, 3)
		if err := f.ReadFile(ctx, bools); !slices.Equal(f.Data, []bool{false, true, true}) {
			t.Errorf("got %v, %v", f.Data, err)
		}
		return newField[[2]float16](ctx, c, 0, 3).WriteFile(ctx, halves)
	})
	if data := must(os.ReadFile(halves)); !bytes.HasPrefix(data, npy.Encode("<f2", []int{3, 2})) {
		t.Errorf("got %q", data)
	}
}

func TestFilePast2GiBNeedsLittleMemory(t *testing.T) {
	jobtest.SkipUnlessThorough(t)
	const rows, columns = 1<<15 + 100, 1 << 16
	path := filepath.Join(t.TempDir(), "large.npy")
	mark := func(y, x int) uint8 { return uint8(1 + y%251 + x%2) }
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		f := must(grid.NewField[uint8](must(grid.New(ctx, c, grid.Config{Shape: []int{rows, columns}, Ranks: []int{1, 2}})), 0))
		x := c.Rank() * (columns - 1)
		for y := range rows {
			f.Data[f.Index(y, x)] = mark(y, x)
		}
		err := f.WriteFile(ctx, path)
		clear(f.Data)
		err = cmp.Or(err, f.ReadFile(ctx, path))
		for y := 0; y < rows && err == nil; y++ {
			if got := f.Data[f.Index(y, x)]; got != mark(y, x) {
				t.Fatalf("cell %d, %d is %d", y, x, got)
			}
		}
		return err
	})
	runtime.ReadMemStats(&after)
	if extra := after.TotalAlloc - before.TotalAlloc - rows*columns; extra > 64<<20 {
		t.Errorf("both ranks together allocated %d MiB beyond the field", extra>>20)
	}
	file, last := must(os.Open(path)), make([]byte, 2)
	defer file.Close()
	if n, _ := file.ReadAt(last, 128+rows*columns-1); n != 1 || last[0] != mark(rows-1, columns-1) {
		t.Errorf("the file ends in %v", last[:n])
	}
}
