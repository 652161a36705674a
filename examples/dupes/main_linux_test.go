package main

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/shmcomm/shmcomm/spawn"
)

func TestMain(m *testing.M) {
	spawn.Worker(work)
	os.Setenv("GORACE", "atexit_sleep_ms=0 "+os.Getenv("GORACE")) // or under -race, each worker sleeps as it exits
	m.Run()
}

func TestGroupsAreTheSameOnAnyNumberOfProcesses(t *testing.T) {
	t.Chdir(t.TempDir())
	tree := fstest.MapFS{}
	for name, text := range map[string]string{"a": "one", "b": "two", "c": "three", "deep/d": "two", "deep/e": "one", "f": "one"} {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := errors.Join(os.CopyFS(".", tree), os.Symlink("c", "link")); err != nil {
		t.Fatal(err)
	}
	for _, n := range []int{1, 3} {
		var out strings.Builder
		if err := run(t.Context(), n, ".", &out); err != nil || out.String() != "a\ndeep/e\nf\n\nb\ndeep/d\n\n" {
			t.Errorf("%d processes: %v\n%s", n, err, &out)
		}
	}
}

func TestAMissingFolderIsAnError(t *testing.T) {
	if err := run(t.Context(), 2, t.TempDir()+"/absent", new(strings.Builder)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
