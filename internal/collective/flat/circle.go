package flat

import "github.com/shmcomm/shmcomm/internal/collective"

// A circle is a buffer with a block for each member, whose end joins its start.
type circle struct {
	size   int
	first  int             // the member whose block comes first
	offset func(i int) int // of the ith block; of the one after the last, size
}

// run is the span of count blocks from a member's on. It may reach past the end.
func (c circle) run(t *collective.Team, member, count int) Span {
	i := t.After(member, -c.first)
	if wrapped := i + count - t.Size; wrapped > 0 {
		return Span{c.offset(i), c.size + c.offset(wrapped)}
	}
	return Span{c.offset(i), c.offset(i + count)}
}

// unwrap splits s where it passes the end. The second half is empty if it does not.
func (c circle) unwrap(s Span) [2]Span {
	if s.Start >= c.size {
		return [2]Span{{s.Start - c.size, s.End - c.size}}
	}
	return [2]Span{{s.Start, min(s.End, c.size)}, {0, max(s.End-c.size, 0)}}
}

// start begins to send or receive a span of buf.
func (c circle) start(begin func(peer int, part []byte), peer int, buf []byte, s Span) {
	halves := c.unwrap(s)
	startBoth(begin, peer, halves[0].Of(buf), halves[1].Of(buf))
}

// startBoth begins a message for the first half even if it is empty, so that signatures are compared.
func startBoth(begin func(peer int, part []byte), peer int, first, second []byte) {
	begin(peer, first)
	if len(second) > 0 {
		begin(peer, second)
	}
}
