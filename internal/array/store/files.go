package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
)

// These are local.

// OpenRegular is os.Open, except that it refuses what might never open, such as a named pipe.
func OpenRegular(path string) (*os.File, error) {
	if err := CheckRegular(path); err != nil {
		return nil, err
	}
	return os.Open(path)
}

// CheckRegular fails if path leads to anything but a regular file, or nothing.
func CheckRegular(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	return nil
}

// Create makes an empty file where there is none.
func Create(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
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
