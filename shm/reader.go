package shm

// A Reader is the reading end of a ring. Peek and Release are for one
// goroutine at a time; any may call Ready.
type Reader struct {
	ring
	after Position // the position after the record last peeked at
}

// NewReader lays the reading end of a ring over mem.
func NewReader(mem []byte, s Shape) (*Reader, error) {
	r, err := layRing(mem, s)
	if err != nil {
		return nil, err
	}
	return &Reader{ring: r, after: Position(r.consumed.Load())}, nil
}

// Ready reports whether a record is waiting. Polling it touches no memory that
// the writer needs, other than the place of that record.
func (r *Reader) Ready() bool { return r.published(Position(r.consumed.Load())) }

// Peek returns the oldest record, in place. The slices are valid until
// Release. If the ring is empty, ok is false.
func (r *Reader) Peek() (head, body []byte, ok bool, err error) {
	at := Position(r.consumed.Load())
	if !r.published(at) {
		return nil, nil, false, nil
	}
	c := r.cellAt(at)
	headLen, bodyLen := c.sizes()
	if headLen > MaxHead || bodyLen > r.maxBody() {
		return nil, nil, false, ErrCorrupt
	}
	if headLen+bodyLen <= MaxHead {
		r.after = at.afterCell()
		return c.data[:headLen], c.data[headLen : headLen+bodyLen], true, nil
	}
	index, after := r.place(at, headLen, bodyLen)
	r.after = after
	head, body = r.parts(at, index, headLen, bodyLen)
	return head, body, true, nil
}

// Release hands the record last peeked at back to the writer.
func (r *Reader) Release() { r.consumed.Store(uint64(r.after)) }
