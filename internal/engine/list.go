package engine

// A node lives inside its item, so that joining a list allocates nothing. In no
// list, it has no neighbors.
type node[T any] struct {
	previous, next *node[T]
	item           *T
}

// A list may be copied, since no node points back at it.
type list[T any] struct{ first, last *node[T] }

func (l *list[T]) empty() bool { return l.first == nil }

func (l *list[T]) push(n *node[T], item *T) {
	n.item, n.previous = item, l.last
	if l.last == nil {
		l.first = n
	} else {
		l.last.next = n
	}
	l.last = n
}

// insertBefore puts n ahead of next, or at the end if next is nil.
func (l *list[T]) insertBefore(next, n *node[T], item *T) {
	n.item, n.next = item, next
	if next == nil {
		n.previous, l.last = l.last, n
	} else {
		n.previous, next.previous = next.previous, n
	}
	if n.previous == nil {
		l.first = n
	} else {
		n.previous.next = n
	}
}

func (l *list[T]) remove(n *node[T]) {
	if n.previous == nil {
		l.first = n.next
	} else {
		n.previous.next = n.next
	}
	if n.next == nil {
		l.last = n.previous
	} else {
		n.next.previous = n.previous
	}
	n.previous, n.next = nil, nil
}

// toBack moves n, which is in l, to its end.
func (l *list[T]) toBack(n *node[T]) {
	l.remove(n)
	l.push(n, n.item)
}

// all yields the items in order. The loop may remove the one it was given.
func (l *list[T]) all(yield func(*T) bool) {
	for n := l.first; n != nil; {
		item := n.item
		n = n.next
		if !yield(item) {
			return
		}
	}
}
