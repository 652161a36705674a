package engine

import (
	"math/bits"
	"sync"
)

// A message has arrived before its receive. It takes messageOverhead bytes, and its body.
type message struct {
	head head
	body []byte // of an eager message, or one that was sent ahead
	from *peer

	queue    *arrivals
	node     node[message]
	indexed  bool
	setAside bool             // an offer that is recalled, and in no list
	byKey    [3]node[message] // under each pattern but the one that accepts all
}

// messagePools keep messages by the class of their bodies.
var messagePools [8 * bits.UintSize]sync.Pool

// bodyClass rounds size up to one of eight steps between powers of two.
func bodyClass(size int) (class, capacity int) {
	const smallestStep = 4 // as a power of two
	last := max(size, 1) - 1
	step := max(bits.Len(uint(last))-4, smallestStep)
	steps := last>>step + 1
	return (step-smallestStep)*8 + steps, steps << step
}

func newMessage(size int) *message {
	class, capacity := bodyClass(size)
	m, _ := messagePools[class].Get().(*message)
	if m == nil {
		m = &message{body: make([]byte, capacity)}
	}
	m.body = m.body[:size]
	return m
}

// recycle is for a message that is in no list.
func (m *message) recycle() {
	m.from, m.queue = nil, nil
	class, _ := bodyClass(cap(m.body))
	messagePools[class].Put(m)
}

// lose is for an offer whose data cannot come. It keeps its place, so that the receive
// which matches it fails, and does not get the next message instead. The mover must be settled.
func (m *message) lose() {
	if m.setAside {
		m.discard()
		return
	}
	delete(m.from.offers, m.head.transfer)
	delete(m.from.receives, m.head.transfer) // of one that was sent ahead
	m.head.kind = frameLost
}

// discard forgets a message that no receive has matched.
func (m *message) discard() {
	m.queue.remove(m)
	if m.head.isSentAhead() {
		delete(m.from.receives, m.head.transfer)
		return // the mover may be filling its body
	}
	m.recycle()
}
