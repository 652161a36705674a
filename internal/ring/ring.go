// Package ring is a lock-free queue of records from one writer to one reader, in
// memory that both have mapped. Package shm is its public face, and documents
// the methods that it shares.
package ring

import (
	"errors"
	"fmt"
	"math/bits"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A ring's memory:
//
//	+-----------------+---------------------+----------------------+
//	| consumed, shape | cells               | bodies               |
//	| 128 bytes       | Records × 128 bytes | BodyBytes            |
//	+-----------------+---------------------+----------------------+
//
// A record takes one cell. If its head and body fit in the cell they both go
// there, so a small record is one cache line, ready flag included. Otherwise
// the body goes, unbroken, in the next free part of bodies.
//
// The writer owns a cell until it stores the cell's stamp, and the reader from
// then until it moves consumed past it. Data never lies where a stamp does, so
// it cannot be mistaken for one, and nothing needs clearing.
//
// A position only grows, modulo 2³²; an index is a position modulo capacity.
const (
	cellSize       = 128
	bodyAlignment  = 64
	headLengthBits = 8 // of Cell.lengths

	// MaxHead is the longest head that a record may have.
	MaxHead = cellSize - 8
)

// A Cell holds a record's head, and its body too if both fit.
type Cell struct {
	stamp   atomic.Uint32 // the record's position plus one
	lengths uint32        // of the head in the low byte, of the body above it
	Data    [MaxHead]byte
}

// ErrCorrupt means that a ring holds a record that no Writer can have written.
var ErrCorrupt = errors.New("shm: the ring is corrupt")

// A Position is a place in a ring's endless sequence of records.
type Position uint64

func position(records, bodyBytes uint32) Position { return Position(bodyBytes)<<32 | Position(records) }
func (p Position) records() uint32                { return uint32(p) }
func (p Position) bodyBytes() uint32              { return uint32(p >> 32) }

// afterCell is the position after a record at p that takes only its cell.
func (p Position) afterCell() Position { return position(p.records()+1, p.bodyBytes()) }

// inCell is the index of a body that lies in its record's cell.
const inCell = -1

// A Shape is the capacity of a ring. Both ends must use the same one.
type Shape struct {
	Records   int // a power of two, at most 1<<20
	BodyBytes int // a power of two, from 256 to 1<<24
}

// Size is how many bytes of memory a ring of this shape takes.
func (s Shape) Size() int { return cellSize + s.Records*cellSize + s.BodyBytes }

// MaxBody is the longest body that a record may have.
func (s Shape) MaxBody() int { return s.BodyBytes / 2 }

// Declare notes the shape in a ring's memory, unless another is noted there. It is for
// ends that have no other way to compare. An end must have been laid over mem.
func (s Shape) Declare(mem []byte) error {
	noted, own := sys.At[atomic.Uint64](mem[8:]), uint64(s.Records)<<32|uint64(s.BodyBytes)
	if noted.CompareAndSwap(0, own) || noted.Load() == own {
		return nil
	}
	other := Shape{int(noted.Load() >> 32), int(uint32(noted.Load()))}
	return fmt.Errorf("shm: this end of the ring has shape %+v, but its memory is in use with shape %+v", s, other)
}

type ring struct {
	// consumed is how far the reader has got. Only the reader writes it; the
	// writer loads it when its cached copy says that the ring is full.
	consumed *atomic.Uint64
	cells    []Cell
	mask     uint32 // turns a position into an index of cells
	bodies   []byte
}

func layRing(mem []byte, s Shape) (ring, error) {
	powerOfTwo := func(n, low, high int) bool { return low <= n && n <= high && bits.OnesCount(uint(n)) == 1 }
	switch {
	case !powerOfTwo(s.Records, 1, 1<<20) || !powerOfTwo(s.BodyBytes, 256, 1<<24):
		return ring{}, fmt.Errorf("shm: ring shape %+v: want powers of two, up to 1<<20 records and from 256 to 1<<24 bytes", s)
	case len(mem) < s.Size():
		return ring{}, fmt.Errorf("shm: a ring of shape %+v needs %d bytes, not %d", s, s.Size(), len(mem))
	case sys.Address(mem)%8 != 0:
		return ring{}, errors.New("shm: a ring's memory must be aligned to 8 bytes")
	}
	bodies := s.Size() - s.BodyBytes
	return ring{sys.At[atomic.Uint64](mem), sys.Slice[Cell](mem[cellSize:bodies]), uint32(s.Records - 1), mem[bodies:s.Size()]}, nil
}

func (r *ring) maxBody() int { return Shape{BodyBytes: len(r.bodies)}.MaxBody() }

func (r *ring) cellAt(p Position) *Cell { return &r.cells[p.records()&r.mask] }

func (r *ring) published(p Position) bool { return r.cellAt(p).stamp.Load() == p.records()+1 }

// place finds the index of the body of a record written at p, or inCell,
// and the position after the record.
func (r *ring) place(p Position, headLen, bodyLen int) (index int, next Position) {
	if headLen+bodyLen <= MaxHead {
		return inCell, p.afterCell()
	}
	index = int(p.bodyBytes()) & (len(r.bodies) - 1)
	taken := aligned(bodyLen)
	if rest := len(r.bodies) - index; taken > rest {
		index, taken = 0, rest+taken
	}
	return index, position(p.records()+1, p.bodyBytes()+uint32(taken))
}

func aligned(bodyLen int) int { return (bodyLen + bodyAlignment - 1) &^ (bodyAlignment - 1) }

// Sizes are as the writer gave them, so the reader must check them.
func (c *Cell) Sizes() (head, body int) {
	lengths := c.lengths
	return int(lengths & (1<<headLengthBits - 1)), int(lengths >> headLengthBits)
}
