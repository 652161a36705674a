package grid_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// countingFrom is a file of 3 × 4 numbers.
func countingFrom(first int, fortran bool) []byte {
	return form{Version: 1, Fortran: fortran}.encode("'<i4'", []int{3, 4}, func(i int) any { return int32(first + i) })
}

func TestAPathNamesAnArrayOfAnArchive(t *testing.T) {
	dir := t.TempDir()
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for i, name := range []string{"u.npy", "layer/0/w.npy", "温度.npy"} {
		must(must(w.Create(name)).Write(countingFrom(100*i, false)))
	}
	must(0, w.Close())
	put(t, filepath.Join(dir, "a.npz"), b.Bytes())
	put(t, filepath.Join(dir, "noted.npz"), archive(zip.Store, countingFrom(300, false), "README", "u.npy"))
	must(0, os.Mkdir(filepath.Join(dir, "folder.npz"), 0o777))
	put(t, filepath.Join(dir, "folder.npz", "u"), countingFrom(400, false))
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
		for i, path := range []string{"a.npz/u.npy", "a.npz/layer/0/w", "a.npz/温度", "noted.npz", "folder.npz/u"} {
			must(readsAs(ctx, c, filepath.Join(dir, path), grid.Config{Shape: []int{3, 4}}, func(k int) int { return 100*i + k }))
		}
		f := newField[int](ctx, c, 0, 3, 4)
		read := func(path string) error { return f.ReadFile(ctx, filepath.Join(dir, path)) }
		wantError(t, read("a.npz"), comm.ErrInvalid, `3 arrays, ["u" "layer/0/w" "温度"]`)
		wantError(t, read("a.npz/v"), fs.ErrNotExist, `no array "v", but has ["u"`)
		wantError(t, read("b.npz/u"), fs.ErrNotExist, "b.npz")
		wantError(t, read("folder.npz/u/v"), nil, "not a .npz archive")
		return nil
	})
	if shape, err := grid.FileShape(filepath.Join(dir, "a.npz", "u")); !slices.Equal(shape, []int{3, 4}) {
		t.Errorf("FileShape: %v, %v", shape, err)
	}
}

// claiming returns an archive whose one member has that header, whatever its contents.
func claiming(header zip.FileHeader, contents []byte) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	header.Name = "u.npy"
	must(must(w.CreateRaw(&header)).Write(contents))
	must(0, w.Close())
	return b.Bytes()
}

// withMembers returns an archive whose zip64 end record claims that many.
func withMembers(count uint64) []byte {
	file := []byte("PK\x03\x04")
	for _, part := range []any{
		[]byte("PK\x06\x06"), uint64(44), [3]uint32{}, [4]uint64{count, count, 0, 4},
		[]byte("PK\x06\x07"), uint32(0), uint64(4), uint32(1),
		[]byte("PK\x05\x06"), uint32(0), [3]int32{-1, -1, -1}, uint16(0),
	} {
		file = must(binary.Append(file, binary.LittleEndian, part))
	}
	return file
}

func TestABadArchiveIsRefusedBeforeAnythingIsFilled(t *testing.T) {
	good, dir := countingFrom(1, false), t.TempDir()
	size := uint64(len(good))
	cases := []struct {
		data []byte
		text string
	}{
		{archive(zip.Store, good), "0 arrays"},
		{archive(zip.Store, good, "u.npy", "u.npy"), "2 arrays"},
		{archive(zip.Deflate, good[:len(good)-1], "u.npy"), "too short"},
		{archive(zip.Deflate, slices.Concat(good, make([]byte, 1<<16)), "u.npy"), "65536 bytes more"},
		{archive(zip.Deflate, []byte("\x93NUMPY\x02\x00\x01\x00\x10\x00"), "u.npy"), "1048577 bytes, and the limit"},
		{archive(zip.Store, archive(zip.Store, good, "u.npy"), "u.npy"), "not a .npy file"},
		{claiming(zip.FileHeader{Method: zip.Deflate, CompressedSize64: size, UncompressedSize64: 1 << 40}, good), "claims to hold 1099511627776 bytes"},
		{claiming(zip.FileHeader{CompressedSize64: 1 << 63, UncompressedSize64: 1 << 63}, good), "claims to hold"},
		{claiming(zip.FileHeader{CompressedSize64: size - 1, UncompressedSize64: size}, good), "claims to hold"},
		{claiming(zip.FileHeader{Method: 12}, good), "method 12"},
		{claiming(zip.FileHeader{Flags: 1}, good), "encrypted"},
		{withMembers(1<<17 + 1), "limit of 131072 members"},
	}
	for i, c := range cases {
		put(t, filepath.Join(dir, fmt.Sprint(i)), c.data)
	}
	commtest.RunHosts(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		f := newField[int](ctx, c, 0, 3, 4)
		for i, c := range cases {
			path := filepath.Join(dir, fmt.Sprint(i))
			wantError(t, f.ReadFile(ctx, path), nil, path, c.text)
		}
		wantError(t, f.ReadFile(ctx, filepath.Join(dir, "1", "u")), nil, `2 arrays named "u"`)
		if slices.Max(f.Data) != 0 {
			t.Errorf("the field has %v", f.Data)
		}
		return nil
	})
}

func TestADirectoryOverTheLimitIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npz")
	put(t, path, archive(zip.Store, nil, slices.Repeat([]string{string(make([]byte, 1<<16-1))}, 257)...))
	_, err := grid.FileShape(path)
	wantError(t, err, nil, "16777216 bytes")
}

func TestADamagedArchiveIsAnErrorOnAllRanksOrElseReadRight(t *testing.T) {
	defer func(low, high int) { store.MinChunk, store.MaxChunk = low, high }(store.MinChunk, store.MaxChunk)
	store.MinChunk, store.MaxChunk = 1, 32
	var damaged [][]byte
	for _, method := range []uint16{zip.Store, zip.Deflate} {
		good := archive(method, countingFrom(0, true), "u.npy")
		for i := 0; i < len(good); i += jobtest.Thinning()/2 + 1 {
			flipped := slices.Clone(good)
			flipped[i] ^= 1 << (i % 8)
			damaged = append(damaged, flipped)
			if i%8 == 0 {
				damaged = append(damaged, good[:i])
			}
		}
	}
	dir := t.TempDir()
	for i, data := range damaged {
		put(t, filepath.Join(dir, fmt.Sprint(i)), data)
	}
	var results [2][]string
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		f := must(grid.NewField[int](must(grid.New(ctx, c, grid.Config{Shape: []int{3, 4}, Ranks: []int{2, 1}})), 0))
		want := [][]int{{0, 1, 2, 3, 4, 5, 6, 7}, {8, 9, 10, 11}}[c.Rank()]
		for i := range damaged {
			clear(f.Data)
			err := f.ReadFile(ctx, filepath.Join(dir, fmt.Sprint(i)))
			if err == nil && !slices.Equal(f.Data, want) {
				t.Errorf("%q gave %v", damaged[i], f.Data)
			}
			results[c.Rank()] = append(results[c.Rank()], fmt.Sprint(err))
		}
		return nil
	})
	if !slices.Equal(results[0], results[1]) || !slices.Contains(results[0], "<nil>") {
		t.Errorf("the ranks said\n%q\n%q", results[0], results[1])
	}
}
