package engine

import "time"

// A sleeper stands for a waiter that has got as far as napping or parking.
// Waiters live on stacks; this is the part that other goroutines can reach.
type sleeper struct {
	waiting
	watch

	woken    chan struct{}
	stall    *time.Timer
	interval time.Duration

	parked bool
	queue  *list[sleeper] // duty.watchers or duty.general, while parked in one
	node   node[sleeper]  // in queue
	listed node[sleeper]  // in duty.sleepers
}

func (w *waiter) register() *sleeper {
	if w.sleeper != nil {
		return w.sleeper
	}
	e := w.group.engine
	var s *sleeper
	if n := e.spareSleepers.last; n != nil {
		s = n.item
		e.spareSleepers.remove(n)
	} else {
		s = &sleeper{woken: make(chan struct{}, 1), stall: time.NewTimer(lastStall)}
		s.stall.Stop()
	}
	s.waiting, s.watch, s.interval = w.waiting, w.watch, 0
	e.sleepers.push(&s.listed, s)
	w.sleeper = s
	if w.request != nil {
		w.request.sleeper = s
	}
	return s
}

func (w *waiter) unregister() {
	e, s := w.group.engine, w.sleeper
	if w.request != nil {
		w.request.sleeper = nil
	}
	if s.interval != 0 {
		s.stall.Stop()
	}
	e.sleepers.remove(&s.listed)
	s.waiting, s.watch, w.sleeper = waiting{}, watch{}, nil
	e.spareSleepers.push(&s.listed, s)
}

func (s *sleeper) park(w *waiter) {
	e := s.group.engine
	if s.interval == 0 {
		s.interval = firstStall
		s.stall.Reset(s.interval)
	}
	s.parked = true
	e.parked++
	if s.word != nil {
		s.queue = &e.watchers
	} else if w.request == nil {
		s.queue = &e.general
	}
	if s.queue != nil {
		s.queue.push(&s.node, s)
	}
}

func (s *sleeper) wake() {
	if s.parked {
		s.unpark()
		s.group.engine.wokeSleeper = true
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
	s.group.engine.parked--
	if s.queue != nil {
		s.queue.remove(&s.node)
		s.queue = nil
	}
}

// alert tells every waiter that cannot name what it waits for to look again.
func (e *Engine) alert() {
	e.changes++
	if e.outside > 0 {
		e.events.Add(1)
		if e.napping {
			e.self.block.napBell.Ring()
		}
	}
	for e.general.first != nil {
		e.general.first.item.wake()
	}
}

// alertAll tells every waiter.
func (e *Engine) alertAll() {
	e.alert()
	for s := range e.sleepers.all {
		s.wake()
	}
}

func (e *Engine) checkWatchers() {
	for s := range e.watchers.all {
		if s.reached() {
			s.wake()
		}
	}
}
