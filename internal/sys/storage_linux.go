package sys

import (
	"os"

	"golang.org/x/sys/unix"
)

// StartWriteback has the disk begin on a part of f, so that a later Sync has less to wait for.
// It is only advice: Sync reports any failure.
func StartWriteback(f *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}

// TryLock takes an advisory lock on f, until Unlock or the end of the process. It
// reports false only if another holds it: some file systems have no locks.
func TryLock(f *os.File) bool {
	return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) != unix.EWOULDBLOCK
}

// Unlock undoes TryLock. Closing f does not, while a child process is starting.
func Unlock(f *os.File) { _ = unix.Flock(int(f.Fd()), unix.LOCK_UN) }

// AdviseHugePages asks that the whole huge pages within b be mapped as such, where
// the kernel allows it. Memory that is already in use may stay as it is.
func AdviseHugePages(b []byte) {
	const hugePage = 2 << 20
	if skip := int(-Address(b) % hugePage); len(b) >= skip+hugePage {
		_ = unix.Madvise(b[skip:][:(len(b)-skip)&^(hugePage-1)], unix.MADV_HUGEPAGE)
	}
}
