package ring

import "github.com/shmcomm/shmcomm/internal/sys"

// A Reader is the reading end of a ring. Any goroutine may call Ready, and one
// at a time the rest.
type Reader struct {
	ring
	after Position // the position after the record last peeked at
}

func NewReader(mem []byte, s Shape) (*Reader, error) {
	r, err := layRing(mem, s)
	if err != nil {
		return nil, err
	}
	return &Reader{ring: r, after: Position(r.consumed.Load())}, nil
}

func (r *Reader) Ready() bool { return r.Front() != nil }

// Front returns the cell of the oldest record, or nil if there is none.
func (r *Reader) Front() *Cell {
	at := uint32(r.consumed.Load())
	if c := &r.cells[at&r.mask]; c.stamp.Load() == at+1 {
		return c
	}
	return nil
}

// ReleaseCell is Release, with no Peek, for a record that lies wholly in Front.
func (r *Reader) ReleaseCell() { r.consumed.Store(uint64(Position(r.consumed.Load()).afterCell())) }

// Ahead is what to fetch for the record that many after Front.
func (r *Reader) Ahead(records Position) *Cell {
	return r.cellAt(Position(r.consumed.Load()) + records)
}

func (r *Reader) Peek() (head, body []byte, ok bool, err error) {
	c := r.Front()
	if c == nil {
		return nil, nil, false, nil
	}
	headLen, bodyLen := c.Sizes()
	if headLen > MaxHead || bodyLen > r.maxBody() {
		return nil, nil, false, ErrCorrupt
	}
	var index int
	index, r.after = r.place(Position(r.consumed.Load()), headLen, bodyLen)
	head, body = r.parts(c, index, headLen, bodyLen)
	return head, body, true, nil
}

func (r *Reader) Release() { r.consumed.Store(uint64(r.after)) }

// ExpectRelease starts to fetch the word that Release writes.
func (r *Reader) ExpectRelease() { sys.Own(&sys.BytesOf(r.consumed)[0]) }
