package engine

import (
	"cmp"
	"context"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/progress"
)

// These wait for several handles. They take the public type, so that its slices need no copy.

// maxRun keeps a long WaitAll from holding up other goroutines.
const maxRun = 128

// WaitRun is Wait for handles from the front, with the lock taken once. It returns the index of
// the last that it dealt with, and if that one failed, its result.
func WaitRun[H ~handleFields](ctx context.Context, name string, handles []H) (i int, status Status, outcome Outcome, err error) {
	first := Handle(handles[0])
	if first.group == nil || first.group.Engine.Config.Recorder != nil {
		status, outcome, err = first.Wait(ctx, name)
		return 0, status, outcome, err
	}
	e := first.group.Engine
	e.Lock()
	defer e.Unlock()
	e.Network.EndBursts()
	for handles = handles[:min(len(handles), maxRun)]; i < len(handles); i++ {
		switch h := Handle(handles[i]); {
		case h.group == nil || h.group.Engine != e:
			return i - 1, Status{}, Finished, nil
		case h.request.generation == h.generation && h.request.isPlain():
			e.recycleLocked(h.request)
		default:
			if status, outcome, err = h.waitLocked(ctx, name); err != nil {
				return i, status, outcome, err
			}
		}
	}
	return i - 1, Status{}, Finished, nil
}

var errTwoRanks = fault.New(fault.ErrInvalid, "the requests belong to different ranks")

// GroupOf returns that of any of the handles, or nil if none has one.
func GroupOf[H ~handleFields](handles []H) (g *Group, _ error) {
	for i := range handles {
		switch other := Handle(handles[i]).group; {
		case g == nil:
			g = other
		case other != nil && other.Engine != g.Engine:
			return g, errTwoRanks
		}
	}
	return g, nil
}

// WaitAny waits for the first of the handles to finish, and returns its index; -1 if none is live or ctx ends.
// G is from GroupOf.
func WaitAny[H ~handleFields](ctx context.Context, g *Group, handles []H) (i int, status Status, err error) {
	const name = "WaitAny"
	e := g.Engine
	if start := e.Clock(); start != 0 {
		defer func() { g.Record(start, name, AnySource, AnyTag, 0, status) }()
	}
	e.Lock()
	defer e.Unlock()
	e.Network.EndBursts()
	for {
		if i, pending := firstDoneLocked(handles); i >= 0 {
			status, err = Handle(handles[i]).request.reportLocked()
			return i, status, err
		} else if !pending || err != nil {
			return -1, Status{}, err
		}
		var place progress.Place
		if err = prepareLocked(ctx, g, name, handles, &place); err != nil {
			return -1, Status{}, err
		}
		seen := e.completions - 1
		err = e.WaitLocked(ctx, &place, &progress.Cond{
			Holds: func() bool {
				if seen == e.completions {
					return false
				}
				seen = e.completions
				i, pending := firstDoneLocked(handles)
				if i >= 0 {
					place.Group, place.Peer = Handle(handles[i]).group, Handle(handles[i]).request.Peer()
				}
				return i >= 0 || !pending
			},
			Follow:  func(s *progress.Set) bool { return followLocked(s, handles) },
			Stalled: func() { stalledLocked(handles) },
		})
	}
}

// firstDoneLocked returns the index of the first live handle that is done, or else -1 and whether any is pending.
func firstDoneLocked[H ~handleFields](handles []H) (index int, pending bool) {
	deserted := -1
	for i := range handles {
		switch h := Handle(handles[i]); {
		case !h.liveLocked():
		case h.request.state != done:
			pending = true
		case h.request.isDesertedLocked():
			deserted = i
		default:
			return i, pending
		}
	}
	if pending {
		return -1, true
	}
	return deserted, false
}

// prepareLocked describes a wait for any of the handles, and makes sure that the Ops among them will finish.
// It may let go of the lock.
func prepareLocked[H ~handleFields](ctx context.Context, g *Group, name string, handles []H, place *progress.Place) error {
	place.Group, place.Name, place.Peer, place.Tag = g, name, AnySource, AnyTag
	for i := range handles {
		if h := Handle(handles[i]); h.liveLocked() && h.request.state != done && h.request.op() != nil {
			op := h.request.op()
			place.For = cmp.Or(place.For, op.Name())
			elsewhere, err := op.UrgeLocked(ctx, false)
			if place.Passive = place.Passive || elsewhere; err != nil {
				return err
			}
		}
	}
	return nil
}

// followLocked has s follow the handles that are pending, and reports whether a wait for them needs stalledLocked.
func followLocked[H ~handleFields](s *progress.Set, handles []H) (stalls bool) {
	s.Reset(len(handles))
	for i := range handles {
		switch h := Handle(handles[i]); {
		case !h.liveLocked():
		case h.request.state == done:
			s.Fired = append(s.Fired, i)
		default:
			s.Add(&h.request.event, i)
			stalls = stalls || h.request.op() != nil || h.group.Roster.NeedsWatchLocked(h.request.Peer())
		}
	}
	return stalls
}

// stalledLocked makes sure of hearing what has become of the handles' peers.
func stalledLocked[H ~handleFields](handles []H) {
	for i := range handles {
		switch h := Handle(handles[i]); {
		case !h.liveLocked() || h.request.state == done:
		case h.request.op() != nil:
			h.request.op().StalledLocked()
		default:
			h.group.Roster.WatchLocked(h.request.Peer())
		}
	}
}

// WaitEach yields the handles' results as they finish, at a cost that does not grow with their number.
// It returns the context's error if that ends first. G is from GroupOf. Yield runs without the lock.
func WaitEach(ctx context.Context, g *Group, handles []Handle, yield func(int, Status, error) bool) error {
	const name = "WaitEach"
	e := g.Engine
	var place progress.Place
	e.Lock()
	defer e.Unlock()
	if err := prepareLocked(ctx, g, name, handles, &place); err != nil {
		return err
	}
	set := new(progress.Set)
	defer set.Reset(0)
	stalls := followLocked(set, handles)
	count, next, start := len(set.Fired)+set.Added(), 0, e.Clock()
	var deserted []int // these come last
	cond := progress.Cond{
		Holds:   func() bool { return next < len(set.Fired) },
		Follow:  func(*progress.Set) bool { return stalls },
		Stalled: func() { stalls = false; stalledLocked(handles) },
	}
	for place.Set = set; next < len(set.Fired) || next < count; next++ {
		if e.Network.EndBursts(); !cond.Holds() {
			if err := e.WaitLocked(ctx, &place, &cond); err != nil {
				return err
			}
		}
		i := set.Fired[next]
		switch h := handles[i]; {
		case !h.liveLocked(): // another call has reported it
		case h.request.isDesertedLocked() && next < count:
			deserted = append(deserted, i)
		default:
			status, err := h.request.reportLocked()
			if !e.unlocked(func() bool {
				if start != 0 {
					g.Record(start, name, AnySource, AnyTag, 0, status)
				}
				return yield(i, status, err)
			}) {
				return nil
			}
			start = e.Clock()
		}
		if next == count-1 {
			set.Fired = append(set.Fired, deserted...)
		}
	}
	return nil
}

func (e *Engine) unlocked(f func() bool) bool {
	e.Unlock()
	defer e.Lock()
	return f()
}
