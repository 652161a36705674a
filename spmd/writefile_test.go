package spmd_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/spmd"
)

// wantOnlyFile checks a file's contents, and that no draft is left beside it.
func wantOnlyFile(t *testing.T, path string, want []byte) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the file has %d bytes, which are not the %d wanted: %v", len(got), len(want), err)
	}
	if files, err := os.ReadDir(filepath.Dir(path)); len(files) != 1 {
		t.Errorf("the folder has %v: %v", files, err)
	}
}

func TestWriteFileJoinsThePartsInRankOrder(t *testing.T) {
	defer func(chunk int) { store.MaxChunk = chunk }(store.MaxChunk)
	store.MaxChunk = 1000
	path, random := filepath.Join(t.TempDir(), "out"), rand.NewChaCha8([32]byte{})
	for _, layout := range textLayouts {
		parts := make([][]byte, len(layout))
		for rank := range parts {
			parts[rank] = make([]byte, []int{0, 1, 700, 5001}[random.Uint64()%4])
			random.Read(parts[rank])
		}
		commtest.RunHosts(t, layout, func(ctx context.Context, c *comm.Comm) error {
			return spmd.WriteFile(ctx, c, path, parts[c.Rank()])
		})
		wantOnlyFile(t, path, bytes.Join(parts, nil))
	}
	commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error { return spmd.WriteFile(ctx, c, path, nil) })
	wantOnlyFile(t, path, nil)
}

func TestAFailedWriteFileIsOneErrorAndChangesNothing(t *testing.T) {
	old := filesOf(t, "old")[0]
	folder := filepath.Dir(old)
	missing := filepath.Join(folder, "missing", "out")
	for _, bad := range []struct {
		most, last, text string // the paths of the ranks, and part of the error
		kind             error
	}{
		{missing, missing, missing, fs.ErrNotExist},
		{folder, folder, "not a regular file", nil},
		{old, old + "2", "rank 2 gave", comm.ErrMismatch},
		{old, "", "the path is empty", comm.ErrInvalid},
	} {
		commtest.RunHosts(t, "AAB", func(ctx context.Context, c *comm.Comm) error {
			failure := spmd.WriteFile(ctx, c, []string{bad.most, bad.most, bad.last}[c.Rank()], []byte("new"))
			same, err := spmd.Same(ctx, c, fmt.Sprint(failure))
			if !same || !strings.Contains(fmt.Sprint(failure), bad.text) || bad.kind != nil && !errors.Is(failure, bad.kind) {
				t.Errorf("%+v: rank %d got %v", bad, c.Rank(), failure)
			}
			return err
		})
		wantOnlyFile(t, old, []byte("old"))
	}
}

func ExampleWriteFile() {
	folder, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "squares.csv")
	commtest.Run(new(exampleTest), 3, func(ctx context.Context, world *comm.Comm) error {
		return spmd.WriteFile(ctx, world, path, fmt.Appendf(nil, "%d,%d\n", world.Rank(), world.Rank()*world.Rank()))
	})
	text, _ := os.ReadFile(path)
	fmt.Printf("%s", text)
	// Output:
	// 0,0
	// 1,1
	// 2,4
}
