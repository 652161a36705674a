package shm

// A Writer is the writing end of a ring, for one goroutine at a time.
type Writer struct {
	ring
	next Position
	seen Position // consumed, when last loaded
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
	if len(head) > MaxHead || len(body) > len(w.bodies)/2 {
		panic("shm: the record is too long for the ring")
	}
	index, after := w.place(w.next, len(head), len(body))
	if !w.fits(after) {
		w.seen = Position(w.consumed.Load())
		if !w.fits(after) {
			return false
		}
	}
	// The reader is polling the cell, so touch it last and all at once.
	c := w.cellAt(w.next)
	if index >= 0 {
		copy(w.bodies[index:], body)
	} else {
		copy(c.data[len(head):], body)
	}
	copy(c.data[:], head)
	c.lengths = uint32(len(head)) | uint32(len(body))<<8
	c.stamp.Store(after.records()) // pairs with the load in published
	w.next = after
	return true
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
		w.next, w.seen = p, Position(w.consumed.Load())
	}
}
