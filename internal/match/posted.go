package match

import "github.com/shmcomm/shmcomm/internal/list"

// A Receive is the part of its Owner that a Posted queue links.
type Receive[T any] struct {
	Owner *T
	Key   Key
	Order uint64 // greater than that of every receive that began before it

	previous, next *Receive[T]
	byKey          list.Node[Receive[T]]
}

// Posted holds receives that no message has matched, by Order.
// It links them itself: with a list.List, Find would be too big to inline.
type Posted[T any] struct {
	first, last *Receive[T]

	index     index[Receive[T]]
	indexed   uint64 // the Order up to which they are in it
	wildcards int    // of those
}

func (q *Posted[T]) Empty() bool { return q.first == nil }

// Add is for a receive that began after all the others.
func (q *Posted[T]) Add(r *Receive[T]) {
	if r.previous = q.last; q.last == nil {
		q.first = r
	} else {
		q.last.next = r
	}
	q.last = r
}

// Restore puts an older one back in its place. That is rare, so it just builds the queue again.
func (q *Posted[T]) Restore(r *Receive[T]) {
	old := q.first
	*q = Posted[T]{}
	for old != nil || r != nil {
		next := old
		if old == nil || r != nil && r.Order < old.Order {
			next, r = r, nil
		} else {
			old = old.next
		}
		next.next, next.byKey = nil, list.Node[Receive[T]]{}
		q.Add(next)
	}
}

// Find returns the oldest receive that takes a message, or nil.
func (q *Posted[T]) Find(message Key) *Receive[T] {
	if q.first == nil || q.first.Key == message {
		return q.first
	}
	return q.search(message)
}

func (q *Posted[T]) search(message Key) *Receive[T] {
	r := q.first
	for i := 0; r != nil && !r.Key.Accepts(message); i++ {
		if r = r.next; i == scanLimit {
			return q.lookUp(message)
		}
	}
	return r
}

func (q *Posted[T]) lookUp(message Key) (oldest *Receive[T]) {
	var unindexed *Receive[T]
	for r := q.last; r != nil && r.Order > q.indexed; r = r.previous {
		unindexed = r
	}
	for r := unindexed; r != nil; r = r.next {
		q.index.add(r.Key, &r.byKey, r)
		if q.indexed = r.Order; r.Key.isWild() {
			q.wildcards++
		}
	}
	for _, key := range message.accepters() {
		if r := q.index.first(key); r != nil && (oldest == nil || r.Order < oldest.Order) {
			oldest = r
		}
		if q.wildcards == 0 {
			break
		}
	}
	return oldest
}

func (q *Posted[T]) Remove(r *Receive[T]) {
	if r.previous == nil {
		q.first = r.next
	} else {
		r.previous.next = r.next
	}
	if r.next == nil {
		q.last = r.previous
	} else {
		r.next.previous = r.previous
	}
	r.previous, r.next = nil, nil
	if r.Order <= q.indexed {
		if q.index.remove(r.Key, &r.byKey); r.Key.isWild() {
			q.wildcards--
		}
	}
}

// All yields the owners in order. The loop may remove the one that it was given, and no other.
func (q *Posted[T]) All(yield func(*T) bool) {
	for r := q.first; r != nil; {
		owner := r.Owner
		if r = r.next; !yield(owner) {
			return
		}
	}
}
