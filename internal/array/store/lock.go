package store

import (
	"errors"
	"os"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Lock is held on an empty file, which exists only for that, until Release or the end of the process.
type Lock struct{ file *os.File }

// ErrLocked says that another holds the lock, or did during the call.
var ErrLocked = errors.New("it is locked")

// TryLock makes the file if need be, and does not wait. Where the file system has no locks, it succeeds.
func TryLock(path string) (*Lock, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	// The last holder may have removed the file since it was opened here.
	if !sys.TryLock(f) || !isAt(f, path) {
		f.Close()
		return nil, ErrLocked
	}
	return &Lock{f}, nil
}

func isAt(f *os.File, path string) bool {
	now, err := OpenRegular(path)
	if err != nil {
		return false
	}
	defer now.Close()
	a, errA := f.Stat()
	b, errB := now.Stat()
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// Release removes the file too. One that stays does no harm.
func (l *Lock) Release() {
	err := os.Remove(l.file.Name())
	sys.Unlock(l.file)
	l.file.Close()
	if err != nil && !errors.Is(err, os.ErrNotExist) { // Windows removes no open file
		_ = os.Remove(l.file.Name())
	}
}
