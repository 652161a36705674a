package shm

import "github.com/shmcomm/shmcomm/internal/sys"

// lookAhead is how many cells ahead Commit prefetches for writing: far enough that
// it does not take away the cache line that the reader is polling.
const lookAhead = 4

// A Writer is the writing end of a ring, for one goroutine at a time.
type Writer struct {
	ring
	next Position
	seen Position // consumed, when last loaded

	// Of the record between Reserve and Commit.
	reserved Position // the position after it
	lengths  uint32
}

// NewWriter lays the writing end of an unused ring over mem.
func NewWriter(mem []byte, s Shape) (*Writer, error) {
	r, err := layRing(mem, s)
	if err != nil {
		return nil, err
	}
	return &Writer{ring: r}, nil
}

// TryWrite appends one record, or reports false if the ring has no room for it
// now. It panics if head is longer than MaxHead or body than Shape.MaxBody.
func (w *Writer) TryWrite(head, body []byte) bool {
	headRoom, bodyRoom, ok := w.Reserve(len(head), len(body))
	if ok {
		copy(bodyRoom, body)
		copy(headRoom, head)
		w.Commit()
	}
	return ok
}

// Reserve is the first half of TryWrite, for a record that is built in place.
// The head is aligned to 8 bytes. The reader polls its cache line, so fill it
// last. Both slices are valid until Commit.
func (w *Writer) Reserve(headLen, bodyLen int) (head, body []byte, ok bool) {
	if uint(headLen) > MaxHead || uint(bodyLen) > uint(w.maxBody()) {
		panic("shm: the record is too long for the ring")
	}
	index, after := inCell, w.next.afterCell()
	if headLen+bodyLen <= MaxHead {
		sys.Own(sys.BytesOf(w.cellAt(w.next)))
	} else {
		index, after = w.place(w.next, headLen, bodyLen)
	}
	if !w.fits(after) {
		w.seen = Position(w.consumed.Load())
		if !w.fits(after) {
			return nil, nil, false
		}
	}
	w.reserved = after
	w.lengths = uint32(headLen) | uint32(bodyLen)<<headLengthBits
	head, body = w.parts(w.next, index, headLen, bodyLen)
	return head, body, true
}

// Commit publishes the record from the last Reserve, which must have succeeded.
func (w *Writer) Commit() {
	c := w.cellAt(w.next)
	c.lengths = w.lengths
	c.stamp.Store(w.reserved.records()) // pairs with the load in published
	w.next = w.reserved
	// In a burst, each store would otherwise wait for its cell to leave the reader's cache.
	sys.Own(sys.BytesOf(w.cellAt(w.next + lookAhead)))
}

func (w *Writer) fits(after Position) bool {
	return after.records()-w.seen.records() <= uint32(len(w.cells)) &&
		after.bodyBytes()-w.seen.bodyBytes() <= uint32(len(w.bodies))
}

// Drained reports whether the reader has released all that this end wrote.
func (w *Writer) Drained() bool {
	return int32(Position(w.consumed.Load()).records()-w.next.records()) >= 0
}

// Position is where the next record will go.
func (w *Writer) Position() Position { return w.next }

// Resume lets several writers take turns at one ring, under a lock of the
// caller's: it continues from the Position at which the last one stopped. If
// that one died before it could note its last record, Resume steps over it.
func (w *Writer) Resume(p Position) {
	for w.published(p) {
		head, body := w.cellAt(p).sizes()
		_, p = w.place(p, head, body)
	}
	if p != w.next {
		w.next = p
		w.seen = Position(w.consumed.Load())
	}
}
