package engine

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/fault"
)

// An Each reports a set of handles as they finish, at a cost that does not grow with the set.
// It is for one goroutine, which may make other calls between its own, and must End it.
type Each struct {
	handles []Handle
	group   *Group // of some handle; nil if none has one
	// sleeper follows each live handle, and lists those that are done.
	sleeper  *sleeper
	reported int // of that list
	followed int
	deserted []int // handles that are left until last
	curious  bool
}

var errTwoRanks = fault.New(fault.ErrInvalid, "the requests belong to different ranks")

// groupOf returns that of any of n handles, or nil if none has one.
func groupOf(n int, handle func(int) Handle) (g *Group, _ error) {
	for i := range n {
		switch other := handle(i).group; {
		case g == nil:
			g = other
		case other != nil && other.engine != g.engine:
			return nil, errTwoRanks
		}
	}
	return g, nil
}

// Begin keeps handles.
func (x *Each) Begin(ctx context.Context, handles []Handle) (err error) {
	x.handles = handles
	if x.group, err = groupOf(len(handles), x.handle); x.group == nil {
		return err
	}
	e := x.group.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	x.sleeper = &sleeper{woken: make(chan struct{}, 1), listing: true}
	if err := e.urgeErrandsLocked(ctx, len(handles), x.handle); err != nil {
		return err
	}
	x.curious = x.sleeper.followLiveLocked(len(handles), x.handle)
	x.followed = len(x.sleeper.interests) + len(x.sleeper.finished)
	return nil
}

func (x *Each) handle(i int) Handle { return x.handles[i] }

// Next returns the index and the result of a handle that has finished. The
// index is -1 if none is left, or with the context's error.
func (x *Each) Next(ctx context.Context) (int, Status, error) {
	if x.group == nil {
		return -1, Status{}, nil
	}
	const name = "WaitEach"
	e, s := x.group.engine, x.sleeper
	if e.config.Recorder != nil {
		defer x.group.record(e.clock(), name, AnySource, AnyTag, 0)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.endBurstsLocked()
	for x.reported < x.followed || len(x.deserted) > 0 {
		var i int
		if x.reported == x.followed {
			i, x.deserted = x.deserted[0], x.deserted[1:]
		} else {
			if err := x.awaitLocked(ctx, name); err != nil {
				return -1, Status{}, err
			}
			i = s.finished[x.reported]
			x.reported++
			if h := x.handles[i]; h.liveLocked() && h.request.isDesertedLocked() {
				x.deserted = append(x.deserted, i)
				continue
			}
		}
		if h := x.handles[i]; h.liveLocked() { // else another call has reported it
			status, err := e.reportLocked(h.request)
			return i, status, err
		}
	}
	return -1, Status{}, nil
}

// awaitLocked waits until the sleeper lists a handle that has not been reported.
func (x *Each) awaitLocked(ctx context.Context, name string) (err error) {
	s, w := x.sleeper, x.group.waiter(name, AnySource, AnyTag)
	w.sleeper, w.curious = s, x.curious
	for err == nil && x.reported == len(s.finished) {
		w.deferring = x.group.engine.duty.runners > 0
		err = w.pauseLocked(ctx)
		if w.stalled {
			x.curious = false
			inquireAllLocked(len(x.handles), x.handle)
		}
	}
	if x.reported < len(s.finished) {
		err = nil
		if h := x.handles[s.finished[x.reported]]; h.liveLocked() {
			w.group, w.peer = h.group, int(h.request.want.source)
		}
	}
	s.unlist(&x.group.engine.duty)
	w.sleeper = nil
	w.endLocked()
	return err
}

// End leaves the handles that have not been reported as they are.
func (x *Each) End() {
	if x.group != nil {
		x.group.engine.mu.Lock()
		defer x.group.engine.mu.Unlock()
		x.sleeper.expect(0)
	}
}
