package sys

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// StartWriteback has the disk begin on a part of f, so that a later Sync has less to wait for.
// It is only advice: Sync reports any failure.
func StartWriteback(f *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}

// DropCache has this host forget the pages of f that it has no need to write. It is only advice.
func DropCache(f *os.File) { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }

// TryLock takes an advisory lock on f, a regular file that is open for writing, until Unlock or the
// end of the process. It reports false only if another holds it: some file systems have no locks.
//
// It is a record lock, the kind that network file systems pass to their servers. It
// belongs to f, not to the process, so it holds between goroutines too.
func TryLock(f *os.File) bool {
	err := unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	return err != unix.EAGAIN && err != unix.EACCES
}

// Unlock undoes TryLock. Closing f does not, while a child process is starting.
func Unlock(f *os.File) {
	_ = unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
}

// FileIdentity is a file's inode number and time of last change, which a copy
// does not keep. The device's number is left out, since each host has its own.
func FileIdentity(info os.FileInfo) [2]int64 {
	stat := info.Sys().(*syscall.Stat_t)
	return [2]int64{int64(stat.Ino), stat.Ctim.Nano()}
}

// KeepGroup gives the file at path the group of old, and reports whether it has it.
func KeepGroup(path string, old os.FileInfo) bool {
	group := old.Sys().(*syscall.Stat_t).Gid
	var now unix.Stat_t
	return unix.Stat(path, &now) == nil && now.Gid == group || os.Chown(path, -1, int(group)) == nil
}

// AdviseHugePages asks that the whole huge pages within b be mapped as such, where
// the kernel allows it. Memory that is already in use may stay as it is.
func AdviseHugePages(b []byte) {
	const hugePage = 2 << 20
	if skip := int(-Address(b) % hugePage); len(b) >= skip+hugePage {
		_ = unix.Madvise(b[skip:][:(len(b)-skip)&^(hugePage-1)], unix.MADV_HUGEPAGE)
	}
}
