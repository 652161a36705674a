package engine

import (
	"math"
	"math/bits"
	"sync"
)

// Wildcards, and the peer that is not there.
const (
	AnySource = math.MinInt32
	AnyTag    = math.MinInt32 + 1
	NoRank    = math.MinInt32 + 2
)

// A pattern is what a receive asks for.
type pattern struct{ source, tag int32 }

func (p pattern) accepts(source, tag int32) bool {
	return (p.source == source || p.source == AnySource) && (p.tag == tag || p.tag == AnyTag)
}

// patternsFor lists every pattern that accepts a message.
func patternsFor(source, tag int32) [4]pattern {
	return [4]pattern{{source, tag}, {source, AnyTag}, {AnySource, tag}, {AnySource, AnyTag}}
}

// Both queues below are searched from the front, where the match nearly always
// is. Past scanLimit items, a search indexes those not yet indexed, which are
// the newest, and uses the index. So short queues never pay for hashing and
// long ones match in constant time.
const scanLimit = 8

type index[T any] map[pattern]list[T]

func (x *index[T]) add(key pattern, n *node[T], item *T) {
	if *x == nil {
		*x = index[T]{}
	}
	l := (*x)[key]
	l.push(n, item)
	(*x)[key] = l
}

func (x index[T]) remove(key pattern, n *node[T]) {
	l := x[key]
	if l.remove(n); l.first == nil {
		delete(x, key)
	} else {
		x[key] = l
	}
}

// A message has arrived before its receive.
type message struct {
	head head
	body []byte // of an eager message
	from *peer

	queue   *arrivals
	node    node[message]
	indexed bool
	byKey   [3]node[message] // under each pattern but the one that accepts all
}

// messagePools keep messages by the capacity of their bodies, a power of two.
var messagePools [bits.UintSize]sync.Pool

func newMessage(size int) *message {
	class := bits.Len(uint(max(size, 16) - 1))
	m, _ := messagePools[class].Get().(*message)
	if m == nil {
		m = &message{body: make([]byte, 1<<class)}
	}
	m.body = m.body[:size]
	return m
}

func (m *message) recycle() {
	m.from, m.queue = nil, nil
	messagePools[bits.Len(uint(cap(m.body)-1))].Put(m)
}

// arrivals holds unmatched messages, oldest first.
type arrivals struct {
	list      list[message]
	index     index[message]
	unindexed *node[message] // the first such
}

func (a *arrivals) add(m *message) {
	m.queue, m.indexed = a, false
	a.list.push(&m.node, m)
	if a.unindexed == nil {
		a.unindexed = &m.node
	}
}

func (a *arrivals) find(p pattern) *message {
	n := a.list.first
	for i := 0; n != nil && i < scanLimit; i, n = i+1, n.next {
		if p.accepts(n.item.head.source, n.item.head.tag) {
			return n.item
		}
	}
	if n == nil {
		return nil
	}
	for ; a.unindexed != nil; a.unindexed = a.unindexed.next {
		m := a.unindexed.item
		keys := patternsFor(m.head.source, m.head.tag)
		for i := range m.byKey {
			a.index.add(keys[i], &m.byKey[i], m)
		}
		m.indexed = true
	}
	if first := a.index[p].first; first != nil {
		return first.item
	}
	return nil
}

func (a *arrivals) remove(m *message) {
	if a.unindexed == &m.node {
		a.unindexed = m.node.next
	}
	a.list.remove(&m.node)
	if m.indexed {
		keys := patternsFor(m.head.source, m.head.tag)
		for i := range m.byKey {
			a.index.remove(keys[i], &m.byKey[i])
		}
	}
	if m.head.kind == frameOffer {
		delete(m.from.offers, m.head.transfer)
	}
}

// postings holds unmatched receives, oldest first.
type postings struct {
	list      list[request]
	index     index[request]
	unindexed *node[request] // the first such
}

func (p *postings) add(r *request) {
	if last := p.list.last; last != nil && last.item.order > r.order {
		p.restore(r)
		return
	}
	p.list.push(&r.node, r)
	if p.unindexed == nil {
		p.unindexed = &r.node
	}
}

// restore gives a receive whose message was withdrawn its old place.
func (p *postings) restore(r *request) {
	var next *node[request]
	for n := p.list.last; n != nil; n = n.previous {
		n.item.indexed = false
		if n.item.order > r.order {
			next = n
		}
	}
	p.list.insertBefore(next, &r.node, r)
	p.index, p.unindexed = nil, p.list.first
}

func (p *postings) find(source, tag int32) *request {
	n := p.list.first
	for i := 0; n != nil && i < scanLimit; i, n = i+1, n.next {
		if n.item.want.accepts(source, tag) {
			return n.item
		}
	}
	if n == nil {
		return nil
	}
	for ; p.unindexed != nil; p.unindexed = p.unindexed.next {
		r := p.unindexed.item
		p.index.add(r.want, &r.byKey, r)
		r.indexed = true
	}
	var oldest *request
	for _, key := range patternsFor(source, tag) {
		if first := p.index[key].first; first != nil && (oldest == nil || first.item.order < oldest.order) {
			oldest = first.item
		}
	}
	return oldest
}

func (p *postings) remove(r *request) {
	if p.unindexed == &r.node {
		p.unindexed = r.node.next
	}
	p.list.remove(&r.node)
	if r.indexed {
		p.index.remove(r.want, &r.byKey)
		r.indexed = false
	}
}
