package sys

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// TryLockPath takes a lock whose file exists only until unlock, or until the next
// holder's if this process is killed. It returns [ErrLocked] if another has it.
func TryLockPath(path string) (unlock func(), _ error) {
	for {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
		if err != nil {
			return nil, err
		}
		if !TryLock(f) {
			f.Close()
			return nil, ErrLocked
		}
		held, heldErr := f.Stat()
		named, err := os.Lstat(path)
		if err = errors.Join(heldErr, err); err == nil && os.SameFile(held, named) {
			return func() {
				os.Remove(path)
				Unlock(f)
				f.Close()
			}, nil
		}
		f.Close()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		// The last holder removed the file after it was opened here.
	}
}
