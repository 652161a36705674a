// Package levels runs a collective on a whole communicator: level by level
// where package choose says so, and else by one flat algorithm.
//
// Data goes up through the levels to each team's speaker, is exchanged in the
// top team, and comes down again. It goes in segments, and a board lets its
// members run a few steps apart, so the others stage the next segment and copy
// out the last while their speaker is on the network. Nothing here knows how
// many levels there are, or what they stand for.
//
// Cost: that of a flat algorithm on each level's team, so what crosses the
// network does not grow with the ranks on a host.
package levels

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// A stack is the teams that this rank is in: its host's, and each above it for
// as long as it is the speaker.
type stack struct {
	x     *collective.Context
	root  int
	below int  // how many of them are below the top level
	onTop bool // whether it is in the top team too
}

func stackOf(x *collective.Context, root int) stack {
	s, top := stack{x: x, root: root, onTop: true}, len(x.Comm().Topology().Levels)-1
	for s.onTop && s.below < top {
		t := s.team(s.below)
		s.onTop = t.Rank == t.Speaker
		s.below++
	}
	return s
}

func (s stack) team(level int) collective.Team { return s.x.Level(level, s.root) }

// top is for a rank that is onTop.
func (s stack) top() collective.Team { return s.team(s.below) }

// reduceUp combines each domain's src into its speaker's room. On the top team's
// ranks it returns where the result is, which is src if there was nothing to combine.
func (s stack) reduceUp(ctx context.Context, room, src []byte, op *reduce.Op) ([]byte, error) {
	for level := range s.below {
		if t := s.team(level); t.Size > 1 {
			if err := flat.Reduce(ctx, &t, room, src, op, t.Speaker); err != nil {
				return nil, err
			}
			src = room
		}
	}
	return src, nil
}

// bcastDown copies buf from the top team's ranks to the rest.
func (s stack) bcastDown(ctx context.Context, buf []byte) error {
	for level := s.below - 1; level >= 0; level-- {
		t := s.team(level)
		if err := flat.Bcast(ctx, &t, buf, t.Speaker); err != nil {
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
	s := stackOf(x, root)
	for segment := range flat.Cut(len(buf), x.Segment(), 1).All {
		if s.onTop {
			top := s.top()
			shape := top.Shape()
			// Segments follow each other through the algorithm that suits the whole.
			if err := flat.BcastBy(ctx, &top, shape.Bcast(len(buf)), segment.Of(buf), top.Speaker); err != nil {
				return err
			}
		}
		if err := s.bcastDown(ctx, segment.Of(buf)); err != nil {
			return err
		}
	}
	return nil
}

// AllreduceByLevel is Allreduce level by level, unless that would change the
// order of an operator that needs it, or there is only one host.
func AllreduceByLevel(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op) error {
	shape := x.Comm().Shape()
	if !shape.ReducesByLevel(op) || shape.Hosts == 1 {
		return flat.Allreduce(ctx, x.Everyone(), dst, src, op)
	}
	s := stackOf(x, 0)
	var last []byte // reduced at the top, and not yet broadcast
	for segment := range flat.Cut(len(src), shape.AllreduceSegment(), op.Element).All {
		result := segment.Of(dst)
		partial, err := s.reduceUp(ctx, result, segment.Of(src), op)
		if err == nil && segment.Start > 0 {
			err = s.bcastDown(ctx, last)
		}
		if err == nil && s.onTop {
			top := s.top()
			err = flat.Allreduce(ctx, &top, result, partial, op)
		}
		if err != nil {
			return err
		}
		last = result
	}
	return s.bcastDown(ctx, last)
}

func reduceByLevel(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op, root int) error {
	s := stackOf(x, root)
	for segment := range flat.Cut(len(src), x.Segment(), op.Element).All {
		var room []byte
		if s.onTop || s.below > 1 { // it speaks for some team
			room = x.Scratch(collective.BetweenLevels, segment.Len())
		}
		partial, err := s.reduceUp(ctx, room, segment.Of(src), op)
		if err == nil && s.onTop {
			top := s.top()
			err = flat.Reduce(ctx, &top, segment.Of(dst), partial, op, top.Speaker)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// allgatherByLevel moves the same piece of every rank's src at a time, through
// a buffer in which each domain's pieces lie together.
func allgatherByLevel(ctx context.Context, x *collective.Context, dst, src []byte) error {
	s, topology := stackOf(x, 0), x.Comm().Topology()
	for piece := range flat.Cut(len(src), x.Segment()/x.Size(), 1).All {
		size := piece.Len()
		ordered := x.Scratch(collective.BetweenLevels, x.Size()*size)
		own := piece.Of(src)
		for level := range s.below {
			t, start := s.team(level), topology.Levels[level].Start
			part := func(member int) []byte { return ordered[start[member]*size : start[member+1]*size] }
			if err := flat.Gatherv(ctx, &t, part, own, 0); err != nil {
				return err
			}
			own = ordered[start[0]*size : start[t.Size]*size]
		}
		if s.onTop {
			top, start := s.top(), topology.Levels[s.below].Start
			if err := flat.DisseminationAllgather(ctx, &top, ordered, func(member int) int { return start[member] * size }); err != nil {
				return err
			}
		}
		if err := s.bcastDown(ctx, ordered); err != nil {
			return err
		}
		for i, rank := range topology.Order {
			copy(piece.Of(flat.Block(dst, rank, len(src))), flat.Block(ordered, i, size))
		}
	}
	return nil
}
