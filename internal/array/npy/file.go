package npy

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/shmcomm/shmcomm/internal/array"
)

// A File is a .npy file, which may be a member of an archive. Offsets count from its header.
type File struct {
	*Header
	io.ReaderAt
	// Sequential says that each read must start where the last one ended, and the first at the data.
	Sequential bool

	size   int
	member bool
	crc    uint32 // of a member
}

// Open reads the header of a .npy file, or of an archive's member. With no name, that is its only array.
func Open(r io.ReaderAt, size int64, member string) (*File, error) {
	switch {
	case isArchive(r):
		return openMember(r, size, member)
	case member != "":
		return nil, errors.New("the path goes through a file that is not a .npz archive")
	}
	header, err := ReadHeader(io.NewSectionReader(r, 0, size))
	return &File{Header: header, ReaderAt: r, size: int(size)}, err
}

// Surplus is how many bytes follow the array. It fails if the file is too short for that.
func (f *File) Surplus() (int, error) {
	data, ok := array.Product(append(slices.Clone(f.Shape), f.Type.Size), math.MaxInt-len(f.Raw))
	if !ok {
		return 0, fmt.Errorf("it is too short: no file can hold the shape %.400s", spellShape(f.Shape))
	}
	need := len(f.Raw) + data
	if f.size < need {
		return 0, fmt.Errorf("it is too short: it has %d bytes, and its shape needs %d", f.size, need)
	}
	return f.size - need, nil
}

// Checksum returns the CRC-32 that an archive has for the whole file, if it is in one.
func (f *File) Checksum() (crc uint32, known bool) { return f.crc, f.member }
