package sys

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// NewSealed returns an anonymous file of size bytes, all of them reserved,
// whose size nobody can change.
func NewSealed(size int) (*os.File, error) {
	return newMemfd("shmcomm", int64(size), unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
}

// NewAnnex returns an empty anonymous file that can grow but never shrink.
func NewAnnex() (*os.File, error) { return newMemfd("shmcomm-annex", 0, unix.F_SEAL_SHRINK) }

func newMemfd(name string, size int64, seals int) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	f := os.NewFile(uintptr(fd), name)
	err = Reserve(f, 0, size)
	if err == nil {
		_, err = unix.FcntlInt(f.Fd(), unix.F_ADD_SEALS, seals|unix.F_SEAL_SEAL)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// CheckSealed fails if f could be cut short under a mapping, which is a SIGBUS.
func CheckSealed(f *os.File) error {
	seals, err := unix.FcntlInt(f.Fd(), unix.F_GET_SEALS, 0)
	if err != nil || seals&unix.F_SEAL_SHRINK == 0 {
		return fmt.Errorf("%s is not a sealed memory file", f.Name())
	}
	return nil
}

// Reserve gives a range of f its memory now, growing f if need be, so that a
// shortage is an error here and not a SIGBUS later. After an error, part of the
// range may have its memory.
func Reserve(f *os.File, offset, size int64) error {
	// A signal makes the kernel undo the whole call, and the runtime sends one
	// every 10 ms, so each call must be shorter than that.
	const piece = 2 << 20
	for done := int64(0); done < size; {
		n := min(piece, size-done)
		// Other ranks may be reserving too, so one check at the start would not do.
		if err := CheckMemory(n); err != nil {
			return err
		}
		switch err := unix.Fallocate(int(f.Fd()), 0, offset+done, n); {
		case err == nil:
			done += n
		case errors.Is(err, unix.EFBIG):
			return fileSizeError(offset + size)
		case !errors.Is(err, unix.EINTR):
			return os.NewSyscallError("fallocate", err)
		}
	}
	return nil
}

// fileSizeError explains why a memory file could not grow to size bytes.
func fileSizeError(size int64) error {
	err := os.NewSyscallError("fallocate", unix.EFBIG)
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) != nil || limit.Cur >= uint64(size) {
		return err
	}
	return fmt.Errorf("shared memory counts as a file, and ulimit -f allows %d bytes where %d are needed: %w", limit.Cur, size, err)
}

// TotalMemory is the machine's RAM in bytes.
func TotalMemory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	return int64(info.Totalram) * int64(info.Unit)
}
