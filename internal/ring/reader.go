package ring

import "github.com/shmcomm/shmcomm/internal/sys"

// A Reader is the reading end of a ring. Any goroutine may call Ready and Watch, and one
// at a time the rest.
type Reader struct {
	ring
	after Position // the position after the record last returned
}

func NewReader(mem []byte, s Shape) (*Reader, error) {
	r, err := layRing(mem, s)
	if err != nil {
		return nil, err
	}
	return &Reader{ring: r, after: Position(r.consumed.Load())}, nil
}

// Ready reports whether there is a record that has not been released.
func (r *Reader) Ready() bool { return r.published(Position(r.consumed.Load())) }

// Watch is Ready for a goroutine that spins. It also fetches the other lines that the record is likely to fill.
func (r *Reader) Watch() bool {
	next := Position(r.consumed.Load())
	sys.Fetch(&r.cellAt(next).Data[MaxHead-1])
	sys.Fetch(&r.bodies[int(next.bodyBytes())&(len(r.bodies)-1)])
	return r.published(next)
}

// PrefetchSecond starts to fetch the cell after the one that Next would return, which a reader looks at once it has done with that.
func (r *Reader) PrefetchSecond() { sys.Fetch(&r.cellAt(r.after + 1).Data[0]) }

// HasNext is Ready for the goroutine that reads: it reports whether Next would return a record.
func (r *Reader) HasNext() bool { return r.published(r.after) }

// Next returns the record after the last that it returned, or a nil cell. Records
// stay valid until Release. The head is the first headLen bytes of the cell's data.
func (r *Reader) Next() (c *Cell, headLen int, body []byte, err error) {
	at := r.after
	if c = r.cellAt(at); c.stamp.Load() != at.records()+1 {
		return nil, 0, nil, nil
	}
	headLen, bodyLen := c.Sizes()
	if headLen+bodyLen <= MaxHead {
		r.after = at.afterCell()
		return c, headLen, c.Data[headLen : headLen+bodyLen], nil
	}
	if headLen > MaxHead || bodyLen > r.maxBody() {
		return nil, 0, nil, ErrCorrupt
	}
	var index int
	index, r.after = r.place(at, headLen, bodyLen)
	return c, headLen, r.bodies[index : index+bodyLen], nil
}

// Peek returns the oldest record that has not been released.
func (r *Reader) Peek() (head, body []byte, ok bool, err error) {
	r.after = Position(r.consumed.Load())
	c, headLen, body, err := r.Next()
	if c == nil {
		return nil, nil, false, err
	}
	return c.Data[:headLen], body, true, nil
}

// Release gives back the room of every record that has been returned.
func (r *Reader) Release() { r.consumed.Store(uint64(r.after)) }

// ReleaseQuietly is Release for a reader that does not go on to ask whether the writer sleeps.
func (r *Reader) ReleaseQuietly() { sys.StoreRelease(r.consumed, uint64(r.after)) }
