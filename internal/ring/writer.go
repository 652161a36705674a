package ring

import "github.com/shmcomm/shmcomm/internal/sys"

// lookAhead is how many cells ahead the writer prefetches: far enough that
// it does not take away the cache line that the reader is polling.
const lookAhead = 4

// bodyAhead is the same for the bodies, in bytes.
const bodyAhead = 4 << 10

// firstLine is how much of a cell's data shares a cache line with its stamp.
const firstLine = MaxHead - 64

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
	c, body := w.Claim(headLen, bodyLen)
	if c == nil {
		w.Look(0)
		if c, body = w.Claim(headLen, bodyLen); c == nil {
			return nil, nil, false
		}
	}
	return c.Data[:headLen], body, true
}

// Claim is Reserve for lengths that are known to be valid. The cell is nil if there was
// no room at the last Look. All of the body's capacity is the record's.
func (w *Writer) Claim(headLen, bodyLen int) (*Cell, []byte) {
	at := w.next
	if at.records()-w.seen.records() > w.mask {
		return nil, nil
	}
	c := w.cellAt(at)
	if w.lengths = uint32(headLen) | uint32(bodyLen)<<headLengthBits; headLen+bodyLen <= MaxHead {
		w.reserved = at.afterCell()
		return c, c.Data[headLen : headLen+bodyLen]
	}
	index, after := w.place(at, headLen, bodyLen)
	if w.reserved = after; after.bodyBytes()-w.seen.bodyBytes() > uint32(len(w.bodies)) {
		return nil, nil
	}
	return c, w.bodies[index : index+bodyLen : index+aligned(bodyLen)]
}

// Look finds out how far the reader has got, but ignores that unless at least that many
// cells are free. Each look takes a cache line from the reader.
func (w *Writer) Look(cells int) {
	seen := Position(w.consumed.Load())
	if int(w.next.records()-seen.records()) <= len(w.cells)-cells {
		w.seen = seen
	}
}

func (w *Writer) Commit() {
	at, after, lengths := w.next, w.reserved, w.lengths
	c := w.cellAt(at)
	c.lengths = lengths
	c.stamp.Store(after.records()) // pairs with the loads in Ready and Next
	w.next = after

	// The next stores would each wait for their line to leave the reader's cache, so ask for the like of this record further on.
	later, size := w.cellAt(after+lookAhead), int(lengths&(1<<headLengthBits-1)+lengths>>headLengthBits)
	switch {
	case size <= firstLine:
		sys.Own(&later.Data[0])
	case size <= MaxHead:
		sys.OwnAll(sys.BytesOf(later))
	default:
		sys.Own(&later.Data[0])
		if end := after.bodyBytes() + bodyAhead; size <= bodyAhead && end-w.seen.bodyBytes() <= uint32(len(w.bodies)) {
			index := int(end) & (len(w.bodies) - 1)
			sys.OwnAll(w.bodies[max(index-int(after.bodyBytes()-at.bodyBytes()), 0):index])
		}
	}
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
