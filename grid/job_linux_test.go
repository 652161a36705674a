package grid_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

func TestMain(m *testing.M) {
	jobtest.Main(m, map[string]func(){
		"everything": func() { comm.Main(everything) },
		"unshared":   func() { comm.Main(useUnsharedFolders) },
		"killed":     func() { comm.Main(dieWhileWriting) },
		"full":       func() { comm.Main(writeToAFullDisk) },
	})
}

func everything(ctx context.Context, c *comm.Comm) error {
	shape := []int{8, 150, 130}
	s := scenario{One: grid.Config{Shape: shape, Ranks: []int{0, 1, 1}, Periodic: []bool{true, false, true}}, Other: grid.Config{Shape: shape}, Ghosts: [2][]int{{1, 1, 1}, {2, 2, 2}}}
	return play(ctx, c, s, os.Args[1], asFloat)
}

func TestProcessesShowEachCallByItsName(t *testing.T) {
	dir := t.TempDir()
	path, trace := filepath.Join(dir, "f.npy"), filepath.Join(dir, "trace.json")
	jobtest.Run(t, "-n", "2", jobtest.Self(), "everything", path).Succeeded(t)
	jobtest.Run(t, "-simulate", "-H", "a:2,b:1", "-trace", trace, jobtest.Self(), "everything", path).Ended(t, 0)
	events := string(must(os.ReadFile(trace)))
	for name, want := range map[string]bool{
		"grid.New": true, "grid.Exchange": true, "grid.Iexchange": true, "grid.Copy": true, "grid.WriteFile": true, "grid.ReadFile": true,
		"Isend": false, "Irecv": false, "Dup": false, "Allgather": false,
	} {
		if strings.Contains(events, `"`+name+`"`) != want {
			t.Errorf("%s is in the trace: %v", name, !want)
		}
	}
}

func writeToAFullDisk(ctx context.Context, c *comm.Comm) error {
	f := newField[float64](ctx, c, 1, 1000, 1000)
	if c.Rank() == 1 {
		const limit = 4 << 20 // within this rank's part of the file, and past the shared memory, which counts too
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
			return err
		}
	}
	err := f.WriteFile(ctx, os.Args[1])
	fmt.Println(errors.Is(err, syscall.EFBIG), err)
	return f.Exchange(ctx, grid.Faces)
}

func TestAWriteErrorOnOneRankLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f.npy")
	put(t, path, []byte("old"))
	out := jobtest.Run(t, "-n", "3", jobtest.Self(), "full", path).Succeeded(t)
	if line, _, _ := strings.Cut(out, "\n"); out != strings.Repeat(line+"\n", 3) || !strings.HasPrefix(line, "true grid.WriteFile: rank 1: cannot write "+path) {
		t.Errorf("the ranks said:\n%s", out)
	}
	if string(must(os.ReadFile(path))) != "old" || len(names(dir)) != 1 {
		t.Errorf("the old file is gone, or not alone: %v", names(dir))
	}
}

func TestWriteFileKeepsALinkAndPermissions(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	if err := cmp.Or(os.WriteFile(target, nil, 0o600), os.Symlink("target", link)); err != nil {
		t.Fatal(err)
	}
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error { return newField[int](ctx, c, 0, 5).WriteFile(ctx, link) })
	if shape, err := grid.FileShape(target); !slices.Equal(shape, []int{5}) || must(os.Stat(target)).Mode() != 0o600 {
		t.Errorf("the target has the shape %v (%v) and the mode %v", shape, err, must(os.Stat(target)).Mode())
	}
}

func TestWriteFileFollowsALinkToAFileThatIsYetToBe(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	err := cmp.Or(os.MkdirAll(in("scratch/run"), 0o777), os.Symlink("scratch/run", in("run")),
		os.Symlink(in("run/next"), in("link")), os.Symlink("../target", in("run/next")), os.Symlink("loop", in("loop")))
	if err != nil {
		t.Fatal(err)
	}
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		f := newField[int](ctx, c, 0, 4)
		wantError(t, f.WriteFile(ctx, in("loop")), nil, "too many levels")
		return f.WriteFile(ctx, in("link"))
	})
	if _, err := os.Stat(in("scratch/target")); err != nil {
		t.Error(err)
	}
}
