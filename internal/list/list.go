// Package list is a doubly linked list whose nodes live inside its items, so
// that joining one allocates nothing.
package list

// A Node is in at most one List at a time.
type Node[T any] struct {
	previous, next *Node[T]
	item           *T
}

// Next returns the item after n's, or nil.
func (n *Node[T]) Next() *T { return n.next.itemOrNil() }

// Previous returns the item before n's, or nil.
func (n *Node[T]) Previous() *T { return n.previous.itemOrNil() }

func (n *Node[T]) itemOrNil() *T {
	if n == nil {
		return nil
	}
	return n.item
}

// A List may be copied, since no node points back at it.
type List[T any] struct{ first, last *Node[T] }

func (l *List[T]) Empty() bool { return l.first == nil }

// First returns nil if l is empty.
func (l *List[T]) First() *T { return l.first.itemOrNil() }

// Last returns nil if l is empty.
func (l *List[T]) Last() *T { return l.last.itemOrNil() }

// Push adds item, which holds n, at the end.
func (l *List[T]) Push(n *Node[T], item *T) {
	n.item, n.previous = item, l.last
	if l.last == nil {
		l.first = n
	} else {
		l.last.next = n
	}
	l.last = n
}

func (l *List[T]) Remove(n *Node[T]) {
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

// ToBack moves n, which is in l, to its end.
func (l *List[T]) ToBack(n *Node[T]) {
	l.Remove(n)
	l.Push(n, n.item)
}

// All yields the items in order. The loop may remove the one that it was given, and no other.
func (l *List[T]) All(yield func(*T) bool) {
	for n := l.first; n != nil; {
		item := n.item
		n = n.next
		if !yield(item) {
			return
		}
	}
}
