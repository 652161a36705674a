package checkpoint_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/shmcomm/shmcomm/checkpoint"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/commtest"
	"github.com/shmcomm/shmcomm/internal/testing/filetest"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// useUnsharedFolders has each rank work in a folder of its own.
func useUnsharedFolders(ctx context.Context, c *comm.Comm) error {
	home := filepath.Join(os.Args[1], fmt.Sprint(c.Rank()))
	check(cmp.Or(os.MkdirAll(filepath.Join(home, "state"), 0o777), os.Chdir(home)))
	alone := must(c.Split(ctx, c.Rank(), 0))
	step := checkpoint.Value("step", new(7))
	check(checkpoint.Save(ctx, alone, fmt.Sprint("on", c.Rank()), step))
	check(checkpoint.Save(ctx, alone, "each", checkpoint.Value("step", new(c.Rank()))))
	for i, call := range []func() error{
		func() error { return checkpoint.Save(ctx, c, "state", step) },
		func() error { return checkpoint.Save(ctx, c, "new", checkpoint.Slice("three", []int{1, 2, 3})) },
		func() error { return checkpoint.Load(ctx, c, "on0", step) },
		func() error { return checkpoint.Load(ctx, c, "on1", step) },
		func() error { return checkpoint.Load(ctx, c, "each", step) },
	} {
		if err := call(); errors.Is(err, fs.ErrNotExist) || !strings.Contains(fmt.Sprint(err), "not shared") {
			fmt.Printf("call %d on rank %d: %v\n", i, c.Rank(), err)
		}
	}
	return cmp.Or(
		filetest.Refreshes(filepath.Join(home, "state"), func() { _ = checkpoint.Save(ctx, c, "state", step) }),
		filetest.Refreshes(filepath.Join(home, "each"), func() { _ = checkpoint.Load(ctx, c, "each", step) }))
}

func TestAFolderThatIsNotSharedIsRefused(t *testing.T) {
	for _, hosts := range [][]string{{"-n", "2"}, {"-simulate", "-H", "a,b"}} {
		dir := t.TempDir()
		result := jobtest.Run(t, append(hosts, jobtest.Self(), "unshared", dir)...)
		if left := append(files(dir, "*/state/*"), files(dir, "*/new/*")...); result.Code != 0 || result.Stdout != "" || left != nil {
			t.Errorf("%v left %v\n%v", hosts, left, result)
		}
	}
}

func TestCachedEntriesAreDroppedBeforeAFileIsOpened(t *testing.T) {
	dir := saved(t, "A", 4, 1)
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		items := newState(ctx, c, 4, 2).items()
		return errors.Join(
			filetest.Refreshes(dir, func() { check(checkpoint.Load(ctx, c, dir, items...)) }),
			filetest.Refreshes(dir, func() { check(checkpoint.Save(ctx, c, dir, items...)) }))
	})
}

// writing returns a context that runs act once a save has begun the file of the item "z".
func writing(ctx context.Context, dir string, act func()) context.Context {
	return filetest.When(ctx, func() bool { return filetest.Begun(filepath.Join(dir, "z-*")) != "" }, act)
}

func TestWhatAnotherHostOverwroteIsNotCommitted(t *testing.T) {
	const size = 1 << 19
	dir := saved(t, "A", 4, 1)
	for _, hosts := range []string{"AB", "ABAAC"} {
		for rank := range len(hosts) {
			commtest.RunHosts(t, hosts, func(ctx context.Context, c *comm.Comm) error {
				if c.Rank() == 0 {
					ctx = writing(ctx, dir, func() { check(filetest.Zero(files(dir, "a-*")[0], (2*rank+1)*size/2/len(hosts), 8)) })
				}
				err := checkpoint.Save(ctx, c, dir, checkpoint.Slice("a", slices.Repeat([]byte{1}, size)), checkpoint.Slice("z", []int{1}))
				wantError(t, err, nil, `item "a"`, "does not read back")
				return nil
			})
		}
	}
	load(t, "A", dir, 4, 1)
}

// saveBeside saves step 2, and in the middle of that has another job run second.
func saveBeside(t *testing.T, dir string, second func(context.Context, *comm.Comm) error) (err error) {
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		items := append(newState(ctx, c, 4, 2).items(), checkpoint.Slice("z", []int{1}))
		err = checkpoint.Save(writing(ctx, dir, func() { commtest.Run(t, 2, second) }), c, dir, items...)
		return nil
	})
	return err
}

// An NFS client keeps a lock on a folder to itself. It sends the server those on ranges of regular files.
func TestASecondSaveIsRefusedByALockThatNFSCarries(t *testing.T) {
	dir := saved(t, "A", 4, 1)
	isLocked := func(path string) bool {
		f, lock := must(os.Open(path)), unix.Flock_t{Type: unix.F_WRLCK}
		defer f.Close()
		check(unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &lock))
		return lock.Type == unix.F_WRLCK
	}
	check(saveBeside(t, dir, func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 0 && !slices.ContainsFunc(files(dir, "*"), isLocked) {
			t.Errorf("none of %v is locked", files(dir, "*"))
		}
		wantError(t, checkpoint.Save(ctx, c, dir), nil, "another Save")
		return nil
	}))
	load(t, "A", dir, 4, 2)
}

func TestWithoutLocksTwoSavesLeaveOneWholeCheckpoint(t *testing.T) {
	dir := saved(t, "A", 4, 1)
	err := saveBeside(t, dir, func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 0 {
			check(os.Remove(files(dir, "*.lock")[0])) // so this job gets a lock of its own
		}
		return checkpoint.Save(ctx, c, dir, newState(ctx, c, 4, 3).items()...)
	})
	wantError(t, err, nil, "another Save")
	load(t, "A", dir, 4, 3)
}

func TestALinkToAMissingFolderIsNotTakenForNoCheckpoint(t *testing.T) {
	link := filepath.Join(t.TempDir(), "scratch")
	check(os.Symlink("unmounted", link))
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		for _, dir := range []string{link, link + "/", filepath.Join(link, "run", "state")} {
			wantError(t, checkpoint.Load(ctx, c, dir), nil, link, "unmounted")
			wantError(t, checkpoint.Save(ctx, c, dir), nil, link, "unmounted")
		}
		return nil
	})
}

// wantLostManifest removes dir's, and requires that nothing then takes the folder for empty.
func wantLostManifest(t *testing.T, dir string) {
	t.Helper()
	check(os.Remove(filepath.Join(dir, "manifest.json")))
	arrays := files(dir, "*.npy")
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		wantError(t, checkpoint.Load(ctx, c, dir), nil, dir, "no manifest.json")
		wantError(t, checkpoint.Save(ctx, c, dir), nil, dir, "no manifest.json")
		return nil
	})
	if left := files(dir, "*.npy"); !slices.Equal(left, arrays) {
		t.Errorf("of %v, there remain %v", arrays, left)
	}
}

func TestArraysWhoseManifestIsGoneAreKept(t *testing.T) {
	wantLostManifest(t, saved(t, "A", 4, 1))
	dir := t.TempDir()
	check(os.CopyFS(dir, os.DirFS(filepath.Join("testdata", "version1"))))
	wantLostManifest(t, dir)
}

func dieWhileSaving(ctx context.Context, c *comm.Comm) error {
	dir := os.Args[1]
	earlier := files(dir, "z-*")
	begun := func() bool { now := files(dir, "z-*"); return now != nil && !slices.Equal(now, earlier) }
	ctx = filetest.When(ctx, begun, func() { check(syscall.Kill(os.Getpid(), syscall.SIGKILL)) })
	return checkpoint.Save(ctx, c, dir, checkpoint.Slice("a", []int{1}), checkpoint.Slice("z", []int{1}))
}

func TestAJobKilledInItsFirstSaveStartsAfresh(t *testing.T) {
	dir := t.TempDir()
	die := func() { jobtest.Run(t, "-n", "1", jobtest.Self(), "dying", dir).Ended(t, 128+int(syscall.SIGKILL)) }
	die()
	die()
	commtest.Run(t, 2, func(ctx context.Context, c *comm.Comm) error {
		if err := checkpoint.Load(ctx, c, dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v from %v", err, files(dir, "*"))
		}
		return checkpoint.Save(ctx, c, dir, newState(ctx, c, 4, 1).items()...)
	})
	if left := files(dir, "*"); len(left) != 3 {
		t.Errorf("the folder has %v", left)
	}
	die() // what a later save leaves must not pass for the first's
	wantLostManifest(t, dir)
}

func TestSaveKeepsPermissions(t *testing.T) {
	dir := saved(t, "A", 4, 1)
	modes := map[string]fs.FileMode{"manifest.json": 0o640, "flow-*": 0o600, "layer*": 0o444}
	for pattern, mode := range modes {
		check(os.Chmod(files(dir, pattern)[0], mode))
	}
	modes["z-*"] = modes["manifest.json"]
	commtest.RunHosts(t, "AB", func(ctx context.Context, c *comm.Comm) error {
		if c.Rank() == 0 {
			ctx = writing(ctx, dir, func() {
				for _, path := range files(dir, "flow-*") {
					if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
						t.Errorf("during the save, %s has the mode %v", path, mode)
					}
				}
			})
		}
		return checkpoint.Save(ctx, c, dir, append(newState(ctx, c, 4, 2).items(), checkpoint.Slice("z", []int{1}))...)
	})
	for pattern, want := range modes {
		if got := must(os.Stat(files(dir, pattern)[0])).Mode(); got != want {
			t.Errorf("%s has the mode %v; want %v", pattern, got, want)
		}
	}
}

func TestSaveKeepsTheGroup(t *testing.T) {
	dir := saved(t, "A", 4, 1)
	group := slices.Max(append(must(os.Getgroups()), os.Getgid()+1))
	for _, path := range files(dir, "*") {
		if err := os.Chown(path, -1, group); err != nil {
			t.Skip("this user has no second group:", err)
		}
	}
	commtest.Run(t, 1, func(ctx context.Context, c *comm.Comm) error {
		return checkpoint.Save(ctx, c, dir, newState(ctx, c, 4, 2).items()...)
	})
	for _, path := range files(dir, "*") {
		if got := must(os.Stat(path)).Sys().(*syscall.Stat_t).Gid; int(got) != group {
			t.Errorf("%s has the group %d; want %d", path, got, group)
		}
	}
}
