package engine

import (
	"math"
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

// wildcards is 1 if p has either, and else 0.
func (p pattern) wildcards() int {
	if p.source == AnySource || p.tag == AnyTag {
		return 1
	}
	return 0
}

// patternsFor lists every pattern that accepts a message, the exact one first.
func patternsFor(source, tag int32) [4]pattern {
	return [4]pattern{{source, tag}, {source, AnyTag}, {AnySource, tag}, {AnySource, AnyTag}}
}

// Both kinds of list below are searched from the front, where the match nearly always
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
	l.remove(n)
	if l.empty() {
		delete(x, key)
	} else {
		x[key] = l
	}
}

// A queue is one kind of traffic's unmatched messages and receives on a group.
type queue struct {
	arrivals         arrivals
	receives, probes seekers
	// tentative holds the AnySource receives that have matched an offer, and have none of its data yet.
	tentative list[request]
	started   uint64 // receives and probes so far
}

// noteMatch is for a message that the receive of that order has just matched.
func (q *queue) noteMatch(order uint64, source, tag int32) {
	if !q.tentative.empty() {
		q.notePassed(order, source, tag)
	}
}

// notePassed is for a message that a receive or a probe of that order has been
// told of. No earlier receive may take it after that.
func (q *queue) notePassed(order uint64, source, tag int32) {
	for r := range q.tentative.all {
		if r.order < order && r.want.accepts(source, tag) {
			r.passed = true
			r.endTentative()
		}
	}
}

func (q *queue) nextOrder() uint64 {
	q.started++
	return q.started
}

// arrivals holds unmatched messages, oldest first.
type arrivals struct {
	list      list[message]
	index     index[message]
	unindexed *node[message] // the first such
}

func (a *arrivals) add(m *message) {
	m.queue, m.indexed, m.setAside = a, false, false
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

// remove takes m out of a, and out of its sender's offers.
func (a *arrivals) remove(m *message) {
	if !m.setAside {
		a.unlink(m)
	}
	if m.head.kind == frameOffer {
		delete(m.from.offers, m.head.transfer)
	}
}

// unlink takes m out of a alone.
func (a *arrivals) unlink(m *message) {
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
}

// seekers holds unmatched receives, or probes, oldest first.
type seekers struct {
	list      list[request]
	index     index[request]
	unindexed *node[request] // the first such
	wildcards int            // of those in the index
}

func (p *seekers) add(r *request) {
	if last := p.list.last; last != nil && last.item.order > r.order {
		p.restore(r)
	} else {
		p.addNewest(r)
	}
}

func (p *seekers) addNewest(r *request) {
	p.list.push(&r.node, r)
	if p.unindexed == nil {
		p.unindexed = &r.node
	}
}

// restore gives a receive whose message was withdrawn its old place.
func (p *seekers) restore(r *request) {
	var next *node[request]
	for n := p.list.last; n != nil; n = n.previous {
		n.item.indexed = false
		if n.item.order > r.order {
			next = n
		}
	}
	p.list.insertBefore(next, &r.node, r)
	p.index, p.unindexed, p.wildcards = nil, p.list.first, 0
}

func (p *seekers) find(source, tag int32) *request {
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
		p.wildcards += r.want.wildcards()
	}
	var oldest *request
	for _, key := range patternsFor(source, tag) {
		if first := p.index[key].first; first != nil && (oldest == nil || first.item.order < oldest.order) {
			oldest = first.item
		}
		if p.wildcards == 0 {
			break
		}
	}
	return oldest
}

func (p *seekers) remove(r *request) {
	if p.unindexed == &r.node {
		p.unindexed = r.node.next
	}
	p.list.remove(&r.node)
	if r.indexed {
		p.index.remove(r.want, &r.byKey)
		r.indexed = false
		p.wildcards -= r.want.wildcards()
	}
}
