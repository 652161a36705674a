package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// These are local.

// OpenRegular is os.Open, except that it sees what other hosts have done in the
// folder, and refuses what might never open, such as a named pipe.
func OpenRegular(path string) (*os.File, error) {
	Refresh(filepath.Dir(path))
	if target, err := followLinks(path); err == nil && target != path {
		Refresh(filepath.Dir(target))
	}
	if err := checkRegular(path); err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Refresh has this host forget what it has cached of a folder's entries, if they have changed.
// An NFS client goes on for up to a minute with a file that another host has replaced, or
// without one that it has made, but asks the server whenever a folder is opened.
func Refresh(folder string) {
	visit := func(folder string) error {
		f, err := os.Open(folder + string(filepath.Separator)) // so that only a folder opens
		if err != nil {
			return err
		}
		return f.Close()
	}
	folder, err := filepath.Abs(folder)
	if err != nil {
		return
	}
	// The folder itself may be new, and so may any number above it.
	if parent := filepath.Dir(folder); parent != folder && errors.Is(visit(parent), fs.ErrNotExist) {
		Refresh(parent)
	}
	_ = visit(folder) // what the caller does there next reports any failure
}

// followLinks returns where path leads, even if nothing is there yet.
func followLinks(path string) (string, error) {
	const maxLinks = 40 // as on Linux
	for range maxLinks + 1 {
		next, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if !filepath.IsAbs(next) {
			folder, _ := filepath.Split(path)
			next = folder + next // Join would cancel a ".." against a folder that is a link
		}
		path = next
	}
	return "", syscall.ELOOP
}

// checkRegular fails if path leads to anything but a regular file, or nothing.
func checkRegular(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	return nil
}

// Create makes an empty file where there is none. If it is to replace a file at
// old, it is private until KeepMode, since that one may be.
func Create(path, old string) error {
	mode := fs.FileMode(0o666)
	if _, err := os.Stat(old); err == nil {
		mode = 0o600
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return f.Close()
}

// KeepMode gives a file the permissions and the group of the one at old, if there is one.
func KeepMode(path, old string) {
	info, err := os.Stat(old)
	if err != nil {
		return
	}
	mode := info.Mode().Perm()
	if !sys.KeepGroup(path, info) { // another group gets no more than everyone has
		mode &= 0o707 | mode<<3
	}
	_ = os.Chmod(path, mode) // some file systems have no permissions
}

// SyncFolder puts a folder's entries on disk, where the system has a way to.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	if err = f.Sync(); errors.Is(err, syscall.EINVAL) { // this file system does not sync folders
		err = nil
	}
	return cmp.Or(err, f.Close())
}
