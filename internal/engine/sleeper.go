package engine

import (
	"slices"
	"time"

	"github.com/shmcomm/shmcomm/internal/hostmem"
)

// A sleeper is the part of a waiter that other goroutines can reach, since
// waiters live on stacks.
type sleeper struct {
	waiting
	flag hostmem.Flag

	interests []interest
	satisfied bool // one of their requests is done
	listing   bool // it notes which, in finished
	finished  []int

	woken chan struct{}
	timer *time.Timer // made on first use

	parked bool
	queue  *list[sleeper] // duty.collectives or duty.anything, while parked in one
	node   node[sleeper]  // in queue
	shown  bool           // it is in duty.listed, for reports
	entry  node[sleeper]  // in duty.listed or duty.spare
}

// An interest ties a sleeper to one request that it waits for.
type interest struct {
	sleeper *sleeper
	request *request // nil once that is done
	index   int      // among the handles of the call
	node    node[interest]
}

// sleeperLocked returns the waiter's sleeper, which it gets on first use.
func (w *waiter) sleeperLocked() *sleeper {
	if w.sleeper != nil {
		return w.sleeper
	}
	if spare := &w.group.engine.duty.spare; spare.empty() {
		w.sleeper = &sleeper{woken: make(chan struct{}, 1)}
	} else {
		w.sleeper = spare.last.item
		spare.remove(spare.last)
	}
	if w.request != nil {
		w.sleeper.expect(1)
		w.sleeper.follow(w.request, 0)
	}
	return w.sleeper
}

// listLocked is sleeperLocked for a waiter that is about to sleep, and so belongs in reports.
func (w *waiter) listLocked() *sleeper {
	s := w.sleeperLocked()
	if !s.shown {
		s.shown, s.waiting, s.flag = true, w.waiting, w.flag
		w.group.engine.duty.listed.push(&s.entry, s)
	}
	return s
}

func (w *waiter) dropSleeperLocked() {
	d, s := &w.group.engine.duty, w.sleeper
	s.expect(0)
	s.unlist(d)
	w.sleeper = nil
	d.spare.push(&s.entry, s)
}

// unlist undoes listLocked.
func (s *sleeper) unlist(d *duty) {
	if s.shown {
		d.listed.remove(&s.entry)
	}
	s.shown, s.waiting, s.flag = false, waiting{}, hostmem.Flag{}
}

// expect drops s's interests, and makes room for n new ones, which must not move.
func (s *sleeper) expect(n int) {
	for i := range s.interests {
		if in := &s.interests[i]; in.request != nil {
			in.request.sleepers.remove(&in.node)
			in.request = nil
		}
	}
	s.interests, s.satisfied = slices.Grow(s.interests[:0], n), false
}

// follow has s woken when r is done.
func (s *sleeper) follow(r *request, index int) {
	s.interests = append(s.interests, interest{sleeper: s, request: r, index: index})
	in := &s.interests[len(s.interests)-1]
	r.sleepers.push(&in.node, in)
}

func (in *interest) satisfy() {
	in.request.sleepers.remove(&in.node)
	in.request, in.sleeper.satisfied = nil, true
	if s := in.sleeper; s.listing {
		s.finished = append(s.finished, in.index)
	}
	in.sleeper.wake()
}

func (s *sleeper) startTimer(d time.Duration) <-chan time.Time {
	if s.timer == nil {
		s.timer = time.NewTimer(d)
	} else {
		s.timer.Reset(d)
	}
	return s.timer.C
}

func (s *sleeper) park(w *waiter) {
	d := &s.group.engine.duty
	s.parked = true
	d.parked++
	switch {
	case w.collective:
		s.queue = &d.collectives
	case len(s.interests) == 0:
		s.queue = &d.anything
	default:
		return
	}
	s.queue.push(&s.node, s)
}

func (s *sleeper) wake() {
	if s.parked {
		s.unpark()
		s.group.engine.duty.wokeSleeper = true
		s.woken <- struct{}{}
	}
}

// unpark also empties woken, so that wake never blocks.
func (s *sleeper) unpark() {
	select {
	case <-s.woken:
	default:
	}
	if !s.parked {
		return
	}
	s.parked = false
	s.group.engine.duty.parked--
	if s.queue != nil {
		s.queue.remove(&s.node)
		s.queue = nil
	}
}

// alertLocked makes the waiters that spin or nap look again, and those parked
// for nothing in particular.
func (e *Engine) alertLocked() {
	e.duty.alerts++
	if e.duty.hasWaiters() {
		e.alertWaitersLocked()
	}
}

// hasWaiters reports whether an alert has anybody to reach.
func (d *duty) hasWaiters() bool { return d.outside > 0 || !d.anything.empty() }

func (e *Engine) alertWaitersLocked() {
	d := &e.duty
	if d.outside > 0 {
		e.alerts.Add(1)
		if d.napping {
			e.host.Bells().Nap.Ring()
		}
	}
	for !d.anything.empty() {
		d.anything.first.item.wake()
	}
}

// alertCollectivesLocked is alertLocked for news that may end a collective.
func (e *Engine) alertCollectivesLocked() {
	e.alertLocked()
	for !e.duty.collectives.empty() {
		e.duty.collectives.first.item.wake()
	}
}

func (e *Engine) checkFlagsLocked() {
	for s := range e.duty.collectives.all {
		if s.flag.Raised() {
			s.wake()
		}
	}
}
