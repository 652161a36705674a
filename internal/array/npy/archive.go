package npy

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strings"

	"github.com/shmcomm/shmcomm/internal/fault"
)

const (
	// These bound the memory that an archive's list of members takes.
	maxDirectory = 16 << 20
	maxMembers   = 1 << 17
	// maxRatio is the most that deflate can compress by.
	maxRatio = 1032
)

func isArchive(r io.ReaderAt) bool {
	var start [4]byte
	_, _ = r.ReadAt(start[:], 0) // reading the header reports any failure
	return string(start[:]) == "PK\x03\x04" || string(start[:]) == "PK\x05\x06"
}

func openMember(r io.ReaderAt, size int64, name string) (*File, error) {
	limited := &directoryReader{ReaderAt: r, left: maxDirectory}
	archive, err := zip.NewReader(limited, size)
	if errors.Is(err, errLongDirectory) || err == nil && len(archive.File) > maxMembers {
		return nil, errLongDirectory
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // nothing is extracted
		return nil, damaged(err)
	}
	limited.left = math.MaxInt
	member, err := find(archive.File, name)
	if err != nil {
		return nil, err
	}
	start, err := member.DataOffset()
	if err != nil {
		return nil, damaged(err)
	}
	if err := checkMember(member, uint64(max(size-start, 0))); err != nil {
		return nil, err
	}
	contents, err := member.Open()
	if err != nil {
		return nil, damaged(err)
	}
	f := &File{size: int(member.UncompressedSize64), member: true, crc: member.CRC32}
	if f.Sequential = member.Method != zip.Store; f.Sequential {
		f.ReaderAt = stream{contents}
	} else {
		f.ReaderAt = io.NewSectionReader(r, start, int64(f.size))
	}
	f.Header, err = ReadHeader(contents)
	return f, err
}

func damaged(err error) error { return fmt.Errorf("the archive is damaged or cut short: %w", err) }

// find takes a name with or without its extension, as NumPy does.
func find(members []*zip.File, name string) (*zip.File, error) {
	byName := map[string][]*zip.File{}
	var arrays []string
	for _, m := range members {
		if stem, isArray := strings.CutSuffix(m.Name, ".npy"); isArray {
			arrays = append(arrays, stem)
		}
		byName[m.Name] = append(byName[m.Name], m)
	}
	var found []*zip.File
	switch {
	case name == "" && len(arrays) != 1:
		return nil, fault.New(fault.ErrInvalid, "the archive has %d arrays, %.400s: the path must name one, as in a.npz/name", len(arrays), fmt.Sprintf("%q", arrays))
	case name == "":
		found = byName[arrays[0]+".npy"]
	case byName[name] != nil:
		found = byName[name]
	default:
		found = byName[name+".npy"]
	}
	switch len(found) {
	case 0:
		return nil, fault.New(fs.ErrNotExist, "the archive has no array %q, but has %.400s", name, fmt.Sprintf("%q", arrays))
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("the archive has %d arrays named %q", len(found), name)
}

// checkMember refuses one that cannot be read, or cannot be as long as it claims, given the bytes from its start on.
func checkMember(m *zip.File, room uint64) error {
	const encrypted = 1
	stored, claimed := m.CompressedSize64, m.UncompressedSize64
	switch {
	case m.Flags&encrypted != 0:
		return errors.New("the archive is encrypted")
	case m.Method != zip.Store && m.Method != zip.Deflate:
		return fmt.Errorf("the archive is compressed by method %d, and only deflate is known", m.Method)
	case stored > room || m.Method == zip.Store && claimed != stored || claimed/maxRatio > stored:
		return damaged(fmt.Errorf("%.100q claims to hold %d bytes in %d", m.Name, claimed, min(stored, room)))
	}
	return nil
}

// A stream is a compressed member.
type stream struct{ contents io.Reader }

func (s stream) ReadAt(b []byte, _ int64) (int, error) {
	n, err := io.ReadFull(s.contents, b)
	if err != nil {
		return n, damaged(err)
	}
	return n, nil
}

var errLongDirectory = fmt.Errorf("the archive's directory is over the limit of %d members or %d bytes", maxMembers, maxDirectory)

// A directoryReader holds package zip to the limits, since that reads a directory of
// any length, and first allocates for as many members as a zip64 end record claims.
type directoryReader struct {
	io.ReaderAt
	left int
}

func (r *directoryReader) ReadAt(b []byte, offset int64) (int, error) {
	const endSignature, endSize, membersOffset = "PK\x06\x06", 56, 32
	n, err := r.ReaderAt.ReadAt(b, offset)
	isEnd := n == endSize && bytes.HasPrefix(b, []byte(endSignature))
	if r.left -= n; r.left < 0 || isEnd && binary.LittleEndian.Uint64(b[membersOffset:]) > maxMembers {
		return 0, errLongDirectory
	}
	return n, err
}
