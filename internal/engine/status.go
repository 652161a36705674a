package engine

import "github.com/shmcomm/shmcomm/internal/datatype"

// Status describes a message. It has four words, the most that the compiler
// keeps in registers.
type Status struct {
	Source, Tag, Count int
	// detail is 0 unless a receive took the message. Then it is the size in
	// bytes, shifted past these two bits.
	detail int
}

const (
	detailMatched = 1 << iota
	detailNil
	detailSize
)

// noMessage is the status of a receive from NoRank.
var noMessage = Status{Source: NoRank, Tag: AnyTag}

// extent returns the elements and the bytes of the message that h begins.
func (h *head) extent(body []byte) (count, size int) {
	if h.kind != frameEager {
		return int(h.elements), int(h.size)
	}
	return int(h.count), len(body)
}

func probedStatus(h *head) Status {
	count, _ := h.extent(nil)
	return Status{Source: int(h.source), Tag: int(h.tag), Count: count}
}

func matchedStatus(h *head, count, size int) Status {
	detail := size*detailSize | detailMatched
	if h.typeID&notNil == 0 {
		detail |= detailNil
	}
	return Status{int(h.source), int(h.tag), count, detail}
}

// Matched reports whether a receive took the message.
func (s Status) Matched() bool { return s.detail != 0 }

// Nil reports whether it was sent with Buffer.Nil.
func (s Status) Nil() bool { return s.detail&detailNil != 0 }

func (s Status) size() int { return s.detail / detailSize }

// A Buffer is the memory of a send or a receive. Storing it in a request makes
// the compiler keep it on the heap, where it does not move while peers hold
// its address.
type Buffer struct {
	Bytes []byte
	Count int
	Type  *datatype.Info
	Nil   bool // a value that is a nil slice, as against an empty one
	// Synchronous makes a send an offer whatever its size, so that it is done only once it has matched.
	Synchronous bool
}

// An Allocator makes a receive's buffer once the message's size is known. It
// may run on any goroutine, and must not call the engine.
type Allocator func(count, size int) []byte
