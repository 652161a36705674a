package sys

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const readWrite = unix.PROT_READ | unix.PROT_WRITE

// Map maps a range of f, shared. Unlike [unix.Mmap] it keeps no record of the
// mapping, which would stay for ever after [Blank].
func Map(f *os.File, offset int64, size int) ([]byte, error) {
	if err := CheckMappings(); err != nil {
		return nil, err
	}
	start, err := unix.MmapPtr(int(f.Fd()), offset, nil, uintptr(size), readWrite, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return unsafe.Slice((*byte)(start), size), nil
}

// Unmap undoes Map.
func Unmap(mapping []byte) { _ = unix.MunmapPtr(startOf(mapping), uintptr(len(mapping))) }

func startOf(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

// Discard returns the memory behind whole pages of a shared mapping to the
// system. They stay mapped and read as zero. After an error they are unchanged.
func Discard(pages []byte) error {
	err := unix.Madvise(pages, unix.MADV_REMOVE)
	if err == unix.EINVAL {
		err = discardLocked(pages)
	}
	return os.NewSyscallError("madvise", err)
}

// discardLocked goes through a second mapping of the pages, since the kernel refuses one that
// is locked. Unlocking that instead would undo the program's choice, and split the mapping.
func discardLocked(pages []byte) error {
	page := uintptr(os.Getpagesize())
	first, err := unix.MremapPtr(startOf(pages), 0, nil, page, unix.MREMAP_MAYMOVE) // an old size of 0 duplicates
	if err != nil {
		return err
	}
	start, err := growUnlocked(first, nil, len(pages))
	if err != nil {
		return err
	}
	second := unsafe.Slice((*byte)(start), len(pages))
	defer Unmap(second)
	return unix.Madvise(second, unix.MADV_REMOVE)
}

// growUnlocked takes over a mapping of one page, and makes it a writable one of size bytes,
// at target unless that is nil. After mlockall, mapping them all at once would give each its memory.
func growUnlocked(first, target unsafe.Pointer, size int) (start unsafe.Pointer, err error) {
	page, flags := unsafe.Slice((*byte)(first), os.Getpagesize()), unix.MREMAP_MAYMOVE
	if target != nil {
		flags |= unix.MREMAP_FIXED
	}
	_ = unix.Munlock(page)                     // a system that refuses this has locked nothing
	_ = unix.Madvise(page, unix.MADV_DONTDUMP) // a core dump would give them memory too
	if err = unix.Mprotect(page, readWrite); err == nil {
		start, err = unix.MremapPtr(first, uintptr(len(page)), target, uintptr(size), flags)
	}
	if err != nil {
		Unmap(page)
	}
	return start, err
}

// cannotDiscard reports whether this system has no way to do what Discard does, as gVisor has none.
func cannotDiscard() bool {
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), readWrite, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err != nil {
		return false
	}
	defer unix.Munmap(page)
	return Discard(page) != nil
}
