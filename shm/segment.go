package shm

import (
	"errors"
	"fmt"
	"os"

	"github.com/shmcomm/shmcomm/internal/sys"
)

const (
	segmentMagic   = 0x006d6d6f636d6873 // "shmcomm\0"
	segmentVersion = 1
	headerSize     = 4096 // keeps Bytes on a page boundary
)

type segmentHeader struct{ magic, version uint64 }

// A Segment is memory shared by every process that holds its file. The file
// has no name, so it vanishes with the last of them however they end, and it
// is sealed, so none can shrink it under the others.
type Segment struct {
	file    *os.File
	mapping []byte
}

// Create makes a segment of size zero bytes. The memory is reserved at once,
// so a shortage is an error here and never a SIGBUS later. The error names the
// limit: the machine's memory, a cgroup's, ulimit -f or vm.max_map_count.
func Create(size int) (*Segment, error) {
	if size < 0 {
		return nil, fmt.Errorf("shm: cannot get %d bytes of shared memory: the size is negative", size)
	}
	var f *os.File
	err := sys.CheckMemory(int64(size))
	if err == nil {
		f, err = sys.NewSealed(headerSize + size)
	}
	if err != nil {
		return nil, fmt.Errorf("shm: cannot get %d bytes of shared memory: %w", size, err)
	}
	s, err := mapSegment(f)
	if err != nil {
		return nil, err
	}
	*sys.At[segmentHeader](s.mapping) = segmentHeader{segmentMagic, segmentVersion}
	return s, nil
}

// Open maps the segment whose [Segment.File] another process passed on, by
// inheritance or over a unix socket. It takes over f, even when it fails.
func Open(f *os.File) (*Segment, error) {
	if err := sys.CheckSealed(f); err != nil {
		f.Close()
		return nil, fmt.Errorf("shm: %w", err)
	}
	s, err := mapSegment(f)
	if err != nil {
		return nil, err
	}
	if len(s.mapping) < headerSize || sys.At[segmentHeader](s.mapping).magic != segmentMagic {
		err = errors.New("shm: the file is not a segment")
	} else if v := sys.At[segmentHeader](s.mapping).version; v != segmentVersion {
		err = fmt.Errorf("shm: the segment has layout version %d and this program has %d: build both with one release of shmcomm", v, segmentVersion)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func mapSegment(f *os.File) (*Segment, error) {
	mapping, err := sys.MapFile(f)
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("shm: cannot map the segment: %w", err)
	}
	return &Segment{file: f, mapping: mapping}, nil
}

// Bytes is the shared memory. It is valid until Close.
func (s *Segment) Bytes() []byte { return s.mapping[headerSize:] }

// File is what to pass to another process. The segment still owns it.
func (s *Segment) File() *os.File { return s.file }

// Close unmaps the segment in this process. Nothing may be using its memory:
// wake and wait for sleepers first.
func (s *Segment) Close() error {
	if s.mapping == nil {
		return os.ErrClosed
	}
	sys.Unmap(s.mapping)
	s.mapping = nil
	return s.file.Close()
}
