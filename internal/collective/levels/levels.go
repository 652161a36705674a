// Package levels runs a collective on a whole communicator: level by level
// where package choose says so, and else by one flat algorithm.
//
// Data goes up through the levels to each team's speaker, is exchanged in the
// top team, and comes down again. It goes in segments, and a board lets its
// members run a few steps apart, so the others stage the next segment and copy
// out the last while their speaker is on the network. Large data is shared among
// rails, each with speakers of its own, since one flow and one core cannot fill a network.
//
// Cost: that of a flat algorithm on each level's team, for each segment of each
// rail. So what crosses the network does not grow with the ranks on a host.
package levels

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
)

// A stack is the teams that this rank is in: its host's, and each above it for
// as long as it is the speaker.
type stack struct {
	x     *collective.Context
	root  int
	rail  int
	below int  // how many of them are below the top level
	onTop bool // whether it is in the top team too
}

func stackOf(x *collective.Context, root, rail int) stack {
	s, top := stack{x: x, root: root, rail: rail, onTop: true}, len(x.Comm().Topology().Levels)-1
	for s.onTop && s.below < top {
		t := s.team(s.below)
		s.onTop = t.Rank == t.Speaker
		s.below++
	}
	return s
}

func (s stack) team(level int) collective.Team { return s.x.Rail(level, s.root, s.rail) }

// top is for a rank that is onTop.
func (s stack) top() collective.Team { return s.team(s.below) }

// speaks reports whether this rank is its host's speaker.
func (s stack) speaks() bool { return s.onTop || s.below > 1 }

// bcastDown copies buf from the top team's ranks to the rest, as far down as the lowest level.
func (s stack) bcastDown(ctx context.Context, buf []byte, lowest int) error {
	for level := s.below - 1; level >= lowest; level-- {
		t := s.team(level)
		if err := flat.Bcast(ctx, &t, buf, t.Speaker); err != nil {
			return err
		}
	}
	return nil
}

// A lap is the part of the data that the rails carry at one time, a slice each.
type lap struct {
	flat.Span
	rails, element int
}

func (l lap) slice(rail int) flat.Span { return l.Share(rail, l.rails, l.element) }

// ownRail returns the stack of the rail for which this rank is its host's speaker, if there is one.
func ownRail(x *collective.Context, root, rails int) (s stack, ok bool) {
	host := x.Level(0, root)
	if rail := host.After(host.Rank, -host.Speaker); rail < rails {
		return stackOf(x, root, rail), true
	}
	return stack{}, false
}

// bcastLap is bcastDown for each rail's slice of buf.
func bcastLap(ctx context.Context, x *collective.Context, l lap, buf []byte, root, lowest int) error {
	for rail := range l.rails {
		if err := stackOf(x, root, rail).bcastDown(ctx, l.slice(rail).Of(buf), lowest); err != nil {
			return err
		}
	}
	return nil
}

// barrierFrom has each speaker go through the levels above before it lets its team go.
func (s stack) barrierFrom(ctx context.Context, level int) error {
	t := s.team(level)
	if level == s.below {
		return flat.Barrier(ctx, &t)
	}
	return flat.LeaderBarrier(ctx, &t, func() error { return s.barrierFrom(ctx, level+1) })
}

// BcastByLevel sends buf once into each domain.
func BcastByLevel(ctx context.Context, x *collective.Context, buf []byte, root int) error {
	rails, host := x.Comm().Shape().Rails(len(buf)), x.Level(0, root)
	s, _ := ownRail(x, root, rails)
	for span := range flat.Cut(len(buf), rails*x.Segment(), 1).All {
		l, lowest := lap{span, rails, 1}, 0
		if rails > 1 && host.MemberOf(root) != collective.Nobody { // the other rails start from root's neighbors
			if err := flat.Bcast(ctx, &host, span.Of(buf), host.Speaker); err != nil {
				return err
			}
			lowest = 1
		}
		if s.onTop {
			top := s.top()
			shape := top.Shape()
			// Segments follow each other through the algorithm that suits the whole.
			if err := flat.BcastBy(ctx, &top, shape.Bcast(len(buf)/rails), l.slice(s.rail).Of(buf), top.Speaker); err != nil {
				return err
			}
		}
		if err := bcastLap(ctx, x, l, buf, root, lowest); err != nil {
			return err
		}
	}
	return nil
}
