package shm

import "github.com/shmcomm/shmcomm/internal/ring"

// MaxHead is the longest head that a record may have.
const MaxHead = ring.MaxHead

// ErrCorrupt means that a ring holds a record that no Writer can have written.
var ErrCorrupt = ring.ErrCorrupt

// A Position is a place in a ring's endless sequence of records.
type Position uint64

// A Shape is the capacity of a ring. Both ends must use the same one.
type Shape struct {
	Records   int // a power of two, at most 1<<20
	BodyBytes int // a power of two, from 256 to 1<<24
}

// Size is how many bytes of memory a ring of this shape takes.
func (s Shape) Size() int { return ring.Shape(s).Size() }

// MaxBody is the longest body that a record may have.
func (s Shape) MaxBody() int { return ring.Shape(s).MaxBody() }

// A Writer is the writing end of a ring, for one goroutine at a time.
type Writer struct {
	end    ring.Writer
	placed bool // it has found the end of what the ring held
}

// inPlace catches up at first use. NewWriter cannot, since its caller need not hold the writers' lock.
func (w *Writer) inPlace() *ring.Writer {
	if !w.placed {
		w.placed = true
		w.end.CatchUp()
	}
	return &w.end
}

// NewWriter lays the writing end of a ring over mem. If the ring has been used, it goes
// on after the last record. It fails if the ring's other end has another shape.
func NewWriter(mem []byte, s Shape) (*Writer, error) {
	w, err := ring.NewWriter(mem, ring.Shape(s))
	if err == nil {
		err = ring.Shape(s).Declare(mem)
	}
	if err != nil {
		return nil, err
	}
	return &Writer{end: *w}, nil
}

// TryWrite appends one record, or reports false if the ring has no room for it
// now. It panics if head is longer than MaxHead or body than Shape.MaxBody.
func (w *Writer) TryWrite(head, body []byte) bool { return w.inPlace().TryWrite(head, body) }

// Reserve is the first half of TryWrite, for a record that is built in place.
// The head is aligned to 8 bytes. The reader polls its cache line, so fill it
// last. Both slices are valid until Commit.
func (w *Writer) Reserve(headLen, bodyLen int) (head, body []byte, ok bool) {
	return w.inPlace().Reserve(headLen, bodyLen)
}

// Commit publishes the record from the last Reserve, which must have succeeded.
func (w *Writer) Commit() { w.end.Commit() }

// Drained reports whether the reader has released all that this end wrote.
func (w *Writer) Drained() bool { return !w.placed || w.end.Drained() }

// Position is where the next record will go.
func (w *Writer) Position() Position { return Position(w.inPlace().Position()) }

// Resume lets several writers take turns at one ring, under a lock of the
// caller's: it continues from the Position at which the last one stopped. If
// that one died before it could note its last record, Resume steps over it.
func (w *Writer) Resume(p Position) {
	w.placed = true
	w.end.Resume(ring.Position(p))
}

// A Reader is the reading end of a ring. Peek and Release are for one
// goroutine at a time; any may call Ready.
type Reader ring.Reader

// NewReader lays the reading end of a ring over mem. It fails if the other end has another shape.
func NewReader(mem []byte, s Shape) (*Reader, error) {
	r, err := ring.NewReader(mem, ring.Shape(s))
	if err == nil {
		err = ring.Shape(s).Declare(mem)
	}
	if err != nil {
		return nil, err
	}
	return (*Reader)(r), nil
}

// Ready reports whether a record is waiting. Polling it touches no memory that
// the writer needs, other than the place of that record.
func (r *Reader) Ready() bool { return (*ring.Reader)(r).Ready() }

// Peek returns the oldest record, in place. The slices are valid until
// Release. If the ring is empty, ok is false.
func (r *Reader) Peek() (head, body []byte, ok bool, err error) { return (*ring.Reader)(r).Peek() }

// Release hands the record last peeked at back to the writer.
func (r *Reader) Release() { (*ring.Reader)(r).Release() }
