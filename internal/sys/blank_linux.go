package sys

import (
	"math"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Blank puts pages that hold nothing in the place of a mapping from [Map], in one step,
// so that no access to it can fault. Only the addresses stay in use.
func Blank(mapping []byte) error {
	blanks.Lock()
	defer blanks.Unlock()
	if blanks.open() == nil && blanks.add(mapping) == nil {
		return nil
	}
	// Descriptors or address space are short. Private pages need neither, but count towards ulimit -d.
	const flags = unix.MAP_FIXED | unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
	_, err := unix.MmapPtr(-1, 0, startOf(mapping), uintptr(len(mapping)), readWrite, flags)
	return os.NewSyscallError("mmap", err)
}

var blanks = blankFile{byStart: map[uintptr][]byte{}, byEnd: map[uintptr][]byte{}}

// A blankFile is a sparse file that lies under all blank pages. Each is mapped at the offset
// that equals its address, modulo the file's size, so the kernel makes neighbors one mapping.
type blankFile struct {
	sync.Mutex
	file           *os.File
	size           uint64
	byStart, byEnd map[uintptr][]byte // the runs of blank pages, each as long as it can be
}

func (b *blankFile) open() error {
	if b.file != nil {
		return nil
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	size := min(limit.Cur, math.MaxInt64/2) &^ uint64(os.Getpagesize()-1)
	if size == 0 {
		return unix.EFBIG
	}
	f, err := newMemfd("shmcomm-blank", 0, unix.F_SEAL_SHRINK)
	if err != nil {
		return err
	}
	if err := f.Truncate(int64(size)); err != nil {
		f.Close()
		return err
	}
	b.file, b.size = f, size
	return nil
}

// add maps the runs on either side afresh too, which frees the page tables that they shared with mapping.
func (b *blankFile) add(mapping []byte) error {
	start, end := Address(mapping), Address(mapping)+uintptr(len(mapping))
	before, after := b.byEnd[start], b.byStart[end]
	first := mapping
	if before != nil {
		first = before
	}
	run := unsafe.Slice(unsafe.SliceData(first), len(before)+len(mapping)+len(after))
	if b.cover(run) != nil { // ulimit -v counts the run twice for a moment
		if err := b.cover(mapping); err != nil {
			return err
		}
	}
	delete(b.byEnd, start)
	delete(b.byStart, end)
	b.byStart[Address(run)], b.byEnd[end+uintptr(len(after))] = run, run
	// Free whatever the program has touched since last time.
	_ = unix.Fallocate(int(b.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, int64(b.size))
	return nil
}

func (b *blankFile) cover(pages []byte) error {
	for len(pages) > 0 {
		offset := uint64(Address(pages)) % b.size
		size := int(min(uint64(len(pages)), b.size-offset))
		first, err := unix.MmapPtr(int(b.file.Fd()), int64(offset), nil, uintptr(os.Getpagesize()), unix.PROT_NONE, unix.MAP_SHARED)
		if err == nil {
			_, err = growUnlocked(first, startOf(pages), size)
		}
		if err != nil {
			return err
		}
		pages = pages[size:]
	}
	return nil
}
