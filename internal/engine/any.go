package engine

import "context"

// WaitAny waits for the first of n handles to finish, and returns its index;
// -1 if none is live or ctx ends.
func WaitAny(ctx context.Context, n int, handle func(int) Handle) (int, Status, error) {
	g, err := groupOf(n, handle)
	if g == nil {
		return -1, Status{}, err
	}
	const name = "WaitAny"
	e := g.engine
	if e.config.Recorder != nil {
		defer g.record(e.clock(), name, AnySource, AnyTag, 0)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.endBurstsLocked()
	if err := e.urgeErrandsLocked(ctx, n, handle); err != nil {
		return -1, Status{}, err
	}
	w := g.waiter(name, AnySource, AnyTag)
	defer w.endLocked()
	var expired error
	for {
		i, anyLive := firstDoneLocked(n, handle)
		switch {
		case i >= 0:
			h := handle(i)
			w.group, w.peer = h.group, int(h.request.want.source)
			status, err := e.reportLocked(h.request)
			return i, status, err
		case !anyLive:
			return -1, Status{}, nil
		case expired != nil:
			return -1, Status{}, expired
		}
		expired = w.awaitAnyLocked(ctx, n, handle)
	}
}

// firstDoneLocked returns the index of the first live handle that is done, or -1.
func firstDoneLocked(n int, handle func(int) Handle) (index int, anyLive bool) {
	deserted := -1
	for i := range n {
		switch h := handle(i); {
		case !h.liveLocked():
		case h.request.state != done:
			anyLive = true
		case h.request.isDesertedLocked():
			deserted = i
		default:
			return i, true
		}
	}
	if anyLive {
		return -1, true
	}
	return deserted, false
}

// awaitAnyLocked waits until one of the live handles is done, or ctx ends. None may be done yet.
func (w *waiter) awaitAnyLocked(ctx context.Context, n int, handle func(int) Handle) error {
	s := w.sleeperLocked()
	w.curious = s.followLiveLocked(n, handle) || w.curious
	for !s.satisfied {
		w.deferring = w.group.engine.duty.runners > 0
		if err := w.pauseLocked(ctx); err != nil {
			return err
		}
		if w.stalled {
			inquireAllLocked(n, handle)
		}
	}
	return nil
}

// urgeErrandsLocked makes sure that the errands among n handles will finish. It may let go of the lock.
func (e *Engine) urgeErrandsLocked(ctx context.Context, n int, handle func(int) Handle) error {
	for i := 0; i < n && e.duty.errands > 0; i++ {
		if h := handle(i); h.liveLocked() && h.request.errand != nil {
			agenda := h.request.errand.agenda
			if err := agenda.checkOutside(ctx); err != nil {
				return err
			}
			agenda.urgeLocked(false)
		}
	}
	return nil
}

// followLiveLocked has s follow the live ones of n handles, in place of what it did.
// It reports whether a wait for them needs inquireAllLocked if it stalls.
func (s *sleeper) followLiveLocked(n int, handle func(int) Handle) (curious bool) {
	s.expect(n)
	for i := range n {
		switch h := handle(i); {
		case !h.liveLocked():
		case h.request.state != done:
			s.follow(h.request, i)
			curious = curious || h.request.task != nil || h.group.needsWatchLocked(int(h.request.want.source))
		case s.listing:
			s.finished = append(s.finished, i)
		}
	}
	return curious
}

// inquireAllLocked makes sure of hearing what has become of the peers of n handles.
func inquireAllLocked(n int, handle func(int) Handle) {
	for i := range n {
		switch h := handle(i); {
		case !h.liveLocked():
		case h.request.task != nil:
			h.request.task.inquireLocked()
		default:
			h.group.watchLocked(int(h.request.want.source))
		}
	}
}
