// Package match holds the two queues of message matching: receives that are
// posted, and messages that are unexpected. In each, the oldest that fits wins.
//
// Both are searched from the front, where the match nearly always is. Past
// scanLimit items, a search indexes those not yet indexed, which are the newest,
// and uses the index. So short queues never pay for hashing, and long ones match
// in constant time.
package match

import (
	"math"

	"github.com/shmcomm/shmcomm/internal/list"
)

// The wildcards.
const (
	AnySource = math.MinInt32
	AnyTag    = math.MinInt32 + 1
)

const scanLimit = 8

// A Key is a message's source and tag, or those that a receive asks for.
type Key struct{ Source, Tag int32 }

// Accepts reports whether a receive with key k takes a message.
func (k Key) Accepts(message Key) bool {
	return (k.Source == message.Source || k.Source == AnySource) && (k.Tag == message.Tag || k.Tag == AnyTag)
}

func (k Key) isWild() bool { return k.Source == AnySource || k.Tag == AnyTag }

// accepters lists the key of every receive that takes a message, the exact one first.
func (k Key) accepters() [4]Key {
	return [4]Key{k, {k.Source, AnyTag}, {AnySource, k.Tag}, {AnySource, AnyTag}}
}

type index[T any] map[Key]list.List[T]

func (x *index[T]) add(key Key, n *list.Node[T], item *T) {
	if *x == nil {
		*x = index[T]{}
	}
	l := (*x)[key]
	l.Push(n, item)
	(*x)[key] = l
}

func (x index[T]) remove(key Key, n *list.Node[T]) {
	l := x[key]
	l.Remove(n)
	if l.Empty() {
		delete(x, key)
	} else {
		x[key] = l
	}
}

func (x index[T]) first(key Key) *T {
	l := x[key]
	return l.First()
}
