package grid_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/array/npy"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/testing/filetest"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

const manyCells = 1 << 18 // enough for each rank to have a part of the file

func fileOf(cell byte) []byte {
	return append(npy.Encode("|u1", []int{manyCells}), slices.Repeat([]byte{cell}, manyCells)...)
}

func fieldOf(ctx context.Context, c *comm.Comm, cell byte) *grid.Field[byte] {
	f := newField[byte](ctx, c, 0, manyCells)
	copy(f.Data, slices.Repeat([]byte{cell}, manyCells))
	return f
}

// useUnsharedFolders has each rank work in a folder of its own.
func useUnsharedFolders(ctx context.Context, c *comm.Comm) error {
	home, then := filepath.Join(os.Args[1], fmt.Sprint(c.Rank()), "work"), time.Unix(1e9, 0)
	err := cmp.Or(os.MkdirAll(home, 0o777), os.Chdir(home),
		os.WriteFile("each", fileOf(byte(c.Rank())), 0o666), os.Chtimes("each", then, then),
		os.WriteFile("longer", append(fileOf(1), make([]byte, c.Rank())...), 0o666),
		os.WriteFile(fmt.Sprint("on", c.Rank()), fileOf(1), 0o666),
		os.WriteFile("copy", fileOf(7), 0o666))
	if err != nil {
		return err
	}
	f, small := fieldOf(ctx, c, 9), newField[int](ctx, c, 0, 3)
	for i, err := range []error{
		f.ReadFile(ctx, "each"), f.ReadFile(ctx, "longer"), f.ReadFile(ctx, "on0"), f.ReadFile(ctx, "on1"),
		f.WriteFile(ctx, "new"), small.WriteFile(ctx, "new"),
	} {
		if errors.Is(err, fs.ErrNotExist) || !strings.Contains(fmt.Sprint(err), "not shared") || f.Data[0] != 9 {
			fmt.Printf("call %d on rank %d: %v, and a cell is %d\n", i, c.Rank(), err, f.Data[0])
		}
	}
	if err := f.ReadFile(ctx, "copy"); err != nil || f.Data[0] != 7 || len(names(".")) != 4 {
		return fmt.Errorf("true copies gave %d and %v; the folder has %v", f.Data[0], err, names("."))
	}
	return cmp.Or(
		filetest.Refreshes(home, func() { _ = f.ReadFile(ctx, "each") }),
		filetest.Refreshes(home, func() { _ = f.WriteFile(ctx, "new") }))
}

func TestAFolderThatIsNotSharedIsRefused(t *testing.T) {
	for _, hosts := range [][]string{{"-n", "2"}, {"-simulate", "-H", "a,b"}} {
		if result := jobtest.Run(t, append(hosts, jobtest.Self(), "unshared", t.TempDir())...); result.Code != 0 || result.Stdout != "" {
			t.Errorf("%v\n%v", hosts, result)
		}
	}
}

func TestCachedEntriesAreDroppedBeforeAFileIsOpened(t *testing.T) {
	dir, link := filepath.Join(t.TempDir(), "folder"), filepath.Join(t.TempDir(), "link")
	path := filepath.Join(dir, "f.npy")
	if err := cmp.Or(os.Mkdir(dir, 0o777), os.Symlink(path, link)); err != nil {
		t.Fatal(err)
	}
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		f := newField[int](ctx, c, 0, 3)
		var errs [2]error
		return errors.Join(
			filetest.Refreshes(dir, func() { errs[0] = f.WriteFile(ctx, path) }),
			filetest.Refreshes(dir, func() { errs[1] = f.ReadFile(ctx, path) }),
			filetest.Refreshes(dir, func() { must(grid.FileShape(link)) }),
			errors.Join(errs[:]...))
	})
}

func TestAFileThatIsWrittenWhileItIsReadIsAnError(t *testing.T) {
	defer func(high int) { store.MaxChunk = high }(store.MaxChunk)
	store.MaxChunk = manyCells / 4
	path := filepath.Join(t.TempDir(), "f.npy")
	put(t, path, fileOf(1))
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		f, then := fieldOf(ctx, c, 0), time.Unix(1e9, 0)
		if err := os.Chtimes(path, then, then); err != nil {
			return err
		}
		ctx = filetest.When(ctx, func() bool { return f.Data[0] == 1 }, func() { put(t, path, fileOf(2)) })
		wantError(t, f.ReadFile(ctx, path), nil, path, "written to meanwhile")
		return nil
	})
}

func TestRanksReadAFileOnceInAllAndInLittleMemory(t *testing.T) {
	if _, err := filetest.BytesRead("self"); err != nil || jobtest.Race {
		t.Skip("it needs /proc/self/io, and is slow under the race detector")
	}
	defer func(high int) { store.MaxChunk = high }(store.MaxChunk)
	store.MaxChunk = 128 << 10
	file := append(npy.Encode(">f4", []int{1024, 2048}), make([]byte, 8<<20)...)
	file = bytes.Replace(file, []byte("False"), []byte("True "), 1)
	path := filepath.Join(t.TempDir(), "a.npz")
	for i, data := range [][]byte{file, archive(zip.Store, file, "a.npy"), archive(zip.Deflate, file, "a.npy")} {
		put(t, path, data)
		commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
			f := newField[float32](ctx, c, 0, 1024, 2048)
			var before, after runtime.MemStats
			must(0, coll.Barrier(ctx, c))
			runtime.ReadMemStats(&before)
			start := must(filetest.BytesRead("self"))
			err := f.ReadFile(ctx, path)
			runtime.ReadMemStats(&after)
			if read, used := must(filetest.BytesRead("self"))-start, int(after.TotalAlloc-before.TotalAlloc); read > len(data)+1<<20 || used > len(file)/2 {
				t.Errorf("for file %d, of %d bytes, the ranks read %d and allocated %d", i, len(data), read, used)
			}
			return err
		})
	}
}

// writing returns a context that runs act on the draft in dir, once rank 0 has written its header.
func writing(ctx context.Context, dir string, act func(draft string)) context.Context {
	draft := func() string { return filetest.Begun(filepath.Join(dir, "*.partial")) }
	return filetest.When(ctx, func() bool { return draft() != "" }, func() { act(draft()) })
}

func TestWhatAnotherHostOverwroteIsNotCommitted(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f.npy")
	put(t, path, []byte("old"))
	commtest.RunHosts(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		f := fieldOf(ctx, c, 1)
		var failure error
		if c.Rank() == 0 {
			ctx = writing(ctx, dir, func(draft string) { failure = filetest.Zero(draft, 8, 8) })
		}
		wantError(t, f.WriteFile(ctx, path), nil, path, "does not read back")
		return failure
	})
	if string(must(os.ReadFile(path))) != "old" || len(names(dir)) != 1 {
		t.Errorf("the old file is gone, or not alone: %v", names(dir))
	}
}

func dieWhileWriting(ctx context.Context, c *comm.Comm) error {
	f := fieldOf(ctx, c, 1)
	return f.WriteFile(writing(ctx, filepath.Dir(os.Args[1]), func(string) { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }), os.Args[1])
}

func TestWriteFileRemovesAKilledJobsDraftButNotALivingOnes(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f.npy")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	jobtest.Run(t, "-n", "1", jobtest.Self(), "killed", path).Ended(t, 128+int(syscall.SIGKILL))
	if mode := must(os.Stat(filetest.Begun(filepath.Join(dir, "*.partial")))).Mode(); mode != 0o600 {
		t.Errorf("the draft of a private file has the mode %v", mode)
	}
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		f := fieldOf(ctx, c, 2)
		return f.WriteFile(writing(ctx, dir, func(string) {
			commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error { return fieldOf(ctx, c, 3).WriteFile(ctx, path) })
		}), path)
	})
	if len(names(dir)) != 1 || !slices.Equal(must(os.ReadFile(path)), fileOf(2)) {
		t.Errorf("the file is not the last writer's, or not alone: %v", names(dir))
	}
}
