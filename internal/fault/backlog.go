package fault

import "errors"

// ErrLoss marks an error about lost messages.
var ErrLoss = errors.New("messages were lost")

// A Backlog holds the failures that a rank knows of and no call has returned. Each is
// filed under whatever it is about, so that a call which does return it can remove it.
type Backlog struct {
	failures map[any]filed
	count    int // ever filed
}

type filed struct {
	err   error
	order int
}

// Add does nothing if key has a failure already.
func (b *Backlog) Add(key any, err error) {
	if b.failures == nil {
		b.failures = map[any]filed{}
	}
	if _, known := b.failures[key]; !known {
		b.count++
		b.failures[key] = filed{err, b.count}
	}
}

func (b *Backlog) Remove(key any) { delete(b.failures, key) }

// First returns the earliest that is not known, or nil. Losses come last, since some callers overlook those.
func (b *Backlog) First(known func(error) bool) error {
	var first filed
	for _, f := range b.failures {
		if errors.Is(f.err, ErrLoss) {
			f.order += b.count
		}
		if (first.err == nil || f.order < first.order) && !known(f.err) {
			first = f
		}
	}
	return first.err
}
