package match

import (
	"math/bits"
	"sync"

	"github.com/shmcomm/shmcomm/internal/frame"
	"github.com/shmcomm/shmcomm/internal/list"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Overhead is what a Message takes beside its body.
const Overhead = 256

// A Message has arrived before its receive.
type Message struct {
	Head frame.Head
	Body []byte

	node             list.Node[Message]
	byKey            [3]list.Node[Message] // under each key but the one that accepts all
	indexed, inQueue bool
}

func (m *Message) Key() Key { return Key{m.Head.Source, m.Head.Tag} }

// Queued reports whether m is in a queue.
func (m *Message) Queued() bool { return m.inQueue }

// pools keep messages by the class of their bodies.
var pools [8 * bits.UintSize]sync.Pool

// bodyClass rounds size up to one of eight steps between powers of two.
func bodyClass(size int) (class, capacity int) {
	const smallestStep = 4 // as a power of two
	last := max(size, 1) - 1
	step := max(bits.Len(uint(last))-4, smallestStep)
	steps := last>>step + 1
	return (step-smallestStep)*8 + steps, steps << step
}

// NewMessage copies a frame.
func NewMessage(h *frame.Head, body []byte) *Message {
	class, capacity := bodyClass(len(body))
	m, _ := pools[class].Get().(*Message)
	if m == nil {
		m = &Message{Body: make([]byte, capacity)}
	}
	copy(sys.BytesOf(&m.Head), h.Bytes())
	m.Body = append(m.Body[:0], body...)
	return m
}

// Free is for a message that is in no queue.
func (m *Message) Free() {
	class, _ := bodyClass(cap(m.Body))
	pools[class].Put(m)
}

// Unexpected holds messages that no receive has matched, oldest first.
type Unexpected struct {
	list      list.List[Message]
	index     index[Message]
	unindexed *Message // the first such
}

func (q *Unexpected) Empty() bool { return q.list.Empty() }

func (q *Unexpected) Add(m *Message) {
	m.indexed, m.inQueue = false, true
	q.list.Push(&m.node, m)
	if q.unindexed == nil {
		q.unindexed = m
	}
}

// Find returns the oldest message that a receive takes, or nil.
func (q *Unexpected) Find(receive Key) *Message {
	m := q.list.First()
	for i := 0; m != nil && !receive.Accepts(m.Key()); i++ {
		if m = m.node.Next(); i == scanLimit {
			return q.lookUp(receive)
		}
	}
	return m
}

func (q *Unexpected) lookUp(receive Key) *Message {
	for m := q.unindexed; m != nil; m = m.node.Next() {
		keys := m.Key().accepters()
		for i := range m.byKey {
			q.index.add(keys[i], &m.byKey[i], m)
		}
		m.indexed = true
	}
	q.unindexed = nil
	return q.index.first(receive)
}

func (q *Unexpected) Remove(m *Message) {
	if q.unindexed == m {
		q.unindexed = m.node.Next()
	}
	q.list.Remove(&m.node)
	if m.inQueue = false; m.indexed {
		keys := m.Key().accepters()
		for i := range m.byKey {
			q.index.remove(keys[i], &m.byKey[i])
		}
	}
}

// All yields the messages in order. The loop may remove the one that it was given, and no other.
func (q *Unexpected) All(yield func(*Message) bool) { q.list.All(yield) }
