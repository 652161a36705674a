package store

import (
	"cmp"
	"context"
	"hash/crc32"
	"os"

	"github.com/shmcomm/shmcomm/internal/collective"
)

// A Sum is one rank's part of the CRC-32 of a whole file, in which the bytes that it has
// not seen count for nothing. A CRC is linear, so the parts combine to the same however the file is divided.
type Sum struct {
	crc        uint32
	start, end int // of the first piece, and of the furthest
}

// add does nothing to a nil Sum.
func (s *Sum) add(data []byte, offset int) {
	if s == nil {
		return
	}
	if s.end == 0 {
		s.start = offset
	}
	s.merge(Sum{crc: crc32.ChecksumIEEE(data), end: offset + len(data)})
}

// merge adds other bytes of the file.
func (s *Sum) merge(other Sum) {
	end := max(s.end, other.end)
	s.crc, s.end = shift(s.crc, end-s.end)^shift(other.crc, end-other.end), end
}

// read adds a range of f.
func (s *Sum) read(ctx context.Context, f *os.File, start, end int) error {
	buffer := newBuffer(min(end-start, MaxChunk))
	defer releaseBuffer(buffer)
	for offset := start; offset < end; offset += len(buffer) {
		buffer = buffer[:min(len(buffer), end-offset)]
		if _, err := f.ReadAt(buffer, int64(offset)); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		s.add(buffer, offset)
	}
	return nil
}

// Total returns the file's checksum.
func (s *Sum) Total(ctx context.Context, x *collective.Context) (uint32, error) {
	parts, err := allgather(ctx, x, *s)
	crc, _ := total(parts)
	return crc, err
}

func total(parts []Sum) (crc uint32, size int) {
	var whole Sum
	for _, part := range parts {
		whole.merge(part)
	}
	return whole.crc, whole.end
}

// shift returns what a CRC adds to that of n more bytes: itself times x to the power 8n.
// A polynomial's highest bit is its constant term.
func shift(crc uint32, n int) uint32 {
	for power := uint32(1 << (31 - 8)); n > 0 && crc != 0; n >>= 1 {
		if n&1 != 0 {
			crc = multiply(crc, power)
		}
		power = multiply(power, power)
	}
	return crc
}

// multiply is modulo the CRC's polynomial.
func multiply(a, b uint32) (product uint32) {
	for ; a != 0; a <<= 1 {
		product ^= b * (a >> 31)
		b = b>>1 ^ crc32.IEEE*(b&1)
	}
	return product
}
