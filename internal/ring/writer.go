package ring

import "github.com/shmcomm/shmcomm/internal/sys"

// lookAhead is how many cells ahead the writer prefetches: far enough that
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

func NewWriter(mem []byte, s Shape) (*Writer, error) {
	r, err := layRing(mem, s)
	if err != nil {
		return nil, err
	}
	return &Writer{ring: r}, nil
}

func (w *Writer) TryWrite(head, body []byte) bool {
	headRoom, bodyRoom, ok := w.Reserve(len(head), len(body))
	if ok {
		copy(bodyRoom, body)
		copy(headRoom, head)
		w.Commit()
	}
	return ok
}

func (w *Writer) Reserve(headLen, bodyLen int) (head, body []byte, ok bool) {
	if uint(headLen) > MaxHead || uint(bodyLen) > uint(w.maxBody()) {
		panic("shm: the record is too long for the ring")
	}
	index, after := w.place(w.next, headLen, bodyLen)
	if !w.fits(after) {
		w.seen = Position(w.consumed.Load())
		if !w.fits(after) {
			return nil, nil, false
		}
	}
	w.reserved = after
	w.lengths = uint32(headLen) | uint32(bodyLen)<<headLengthBits
	head, body = w.parts(w.cellAt(w.next), index, headLen, bodyLen)
	return head, body, true
}

func (w *Writer) Commit() {
	c := w.cellAt(w.next)
	c.lengths = w.lengths
	c.stamp.Store(w.reserved.records()) // pairs with the load in Front
	w.next = w.reserved
	sys.Own(&w.Ahead().Data[0])
}

// FreeCell and CommitCell are Reserve and Commit for a record that fits in a cell,
// small enough to be inlined. FreeCell returns nil if the ring may be full.
func (w *Writer) FreeCell() *Cell {
	if w.next.records()-w.seen.records() > w.mask {
		return nil
	}
	return w.cellAt(w.next)
}

// CommitCell leaves it to the caller to own Ahead.
func (w *Writer) CommitCell(c *Cell, headLen, bodyLen int) {
	w.next = w.next.afterCell()
	c.lengths = uint32(headLen | bodyLen<<headLengthBits)
	c.stamp.Store(w.next.records())
}

// Ahead is what to fetch for writing after a commit. In a burst, each store would
// otherwise wait for its cell to leave the reader's cache.
func (w *Writer) Ahead() *Cell { return w.cellAt(w.next + lookAhead) }

func (w *Writer) fits(after Position) bool {
	return after.records()-w.seen.records() <= uint32(len(w.cells)) &&
		after.bodyBytes()-w.seen.bodyBytes() <= uint32(len(w.bodies))
}

func (w *Writer) Drained() bool {
	return int32(Position(w.consumed.Load()).records()-w.next.records()) >= 0
}

// Unread reports whether the record that ends at p, which w has written, is still in the ring.
func (w *Writer) Unread(p Position) bool {
	return p.records()-Position(w.consumed.Load()).records()-1 < uint32(len(w.cells))
}

func (w *Writer) Position() Position { return w.next }

func (w *Writer) Resume(p Position) {
	for w.published(p) {
		head, body := w.cellAt(p).Sizes()
		_, p = w.place(p, head, body)
	}
	if p != w.next {
		w.next = p
		w.seen = Position(w.consumed.Load())
	}
}

// CatchUp goes on from wherever the ring's last writer stopped.
func (w *Writer) CatchUp() { w.Resume(Position(w.consumed.Load())) }

// NextBody is as much as is known to be free of where a body of that size would go next.
func (w *Writer) NextBody(size int) []byte {
	index, free := int(w.next.bodyBytes())&(len(w.bodies)-1), len(w.bodies)-int(w.next.bodyBytes()-w.seen.bodyBytes())
	return w.bodies[index:min(index+size, index+free, len(w.bodies))]
}
