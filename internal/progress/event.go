package progress

import "slices"

// An Event is the end of a request, as the calls that sleep on it see it. It is used under the lock.
type Event struct{ first *interest }

// An interest ties a Set to one Event.
type interest struct {
	event          *Event // nil once that has fired
	set            *Set
	index          int
	previous, next *interest
}

// Followed reports whether any Set has e.
func (e *Event) Followed() bool { return e.first != nil }

// Fire wakes the calls that follow e, and takes it out of their sets.
func (e *Event) Fire() {
	for e.first != nil {
		e.first.fire()
	}
}

func (in *interest) fire() {
	in.unlink()
	s := in.set
	if s.Fired = append(s.Fired, in.index); s.sleeper != nil {
		s.sleeper.wake()
	}
}

func (in *interest) unlink() {
	if in.previous == nil {
		in.event.first = in.next
	} else {
		in.previous.next = in.next
	}
	if in.next != nil {
		in.next.previous = in.previous
	}
	in.event = nil
}

// A Set is the events that one call follows.
type Set struct {
	Fired []int // the indexes that they were added with, in the order that they fired

	interests []interest
	sleeper   *sleeper
}

// Reset empties s, and makes room for n events.
func (s *Set) Reset(n int) {
	for i := range s.interests {
		if in := &s.interests[i]; in.event != nil {
			in.unlink()
		}
	}
	s.interests, s.Fired = slices.Grow(s.interests[:0], max(n, 1)), s.Fired[:0]
}

// Add needs room from Reset for any but the first, since interests must not move.
func (s *Set) Add(e *Event, index int) {
	s.interests = append(s.interests, interest{event: e, set: s, index: index, next: e.first})
	if in := &s.interests[len(s.interests)-1]; e.first == nil {
		e.first = in
	} else {
		e.first.previous, e.first = in, in
	}
}

// Added counts the events since Reset.
func (s *Set) Added() int { return len(s.interests) }
