package algo

import (
	"context"
	"slices"

	"github.com/shmcomm/shmcomm/internal/engine"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// Two-level: each host works on its board, and one rank of each uses the
// network. Data goes in segments, and a board lets its members run a few steps
// apart, so the others stage the next segment and copy out the last while that
// rank is on the network.
//
// Cost: that of the upper algorithm on h hosts, so what crosses the network
// does not grow with the ranks on a host.

// level is one rank's place in a two-level collective.
type level struct {
	g       *engine.Group
	between team
	speaker int  // the member of the board that is in between
	speaks  bool // whether that is this rank
}

func levelFor(g *engine.Group, root int) level {
	between := hosts(g, root)
	speaker := between.inGroup(between.rank)
	return level{g, *between, slices.Index(g.Topology().Local, speaker), speaker == g.Rank()}
}

// reduce combines the host's src into the speaker's dst, and returns where the result is.
func (l level) reduce(ctx context.Context, dst, src []byte, op *reduce.Op) ([]byte, error) {
	switch {
	case l.g.Board() == nil:
		return src, nil
	case pickHostReduce(l.g, len(src), op) == direct:
		return dst, directReduce(ctx, l.g, dst, src, op, l.speaker)
	default:
		return dst, slicedReduce(ctx, l.g, dst, src, op, l.speaker)
	}
}

func (l level) bcast(ctx context.Context, buf []byte) error {
	if l.g.Board() == nil {
		return nil
	}
	return directBcast(ctx, l.g.Board(), buf, l.speaker)
}

func twoLevelBarrier(ctx context.Context, g *engine.Group) error {
	between := func() error { return disseminationBarrier(ctx, hosts(g, 0)) }
	if g.Board() == nil {
		return between()
	}
	return leaderBarrier(ctx, g.Board(), between)
}

// TwoLevelBcast sends buf once to each host.
func TwoLevelBcast(ctx context.Context, g *engine.Group, buf []byte, root int) error {
	l := levelFor(g, root)
	upper := choose(g).bcastByMessages(l.between.size, len(buf))
	for segment := range cut(len(buf), g.Segment(), 1).all {
		if l.speaks {
			if err := bcastByMessages(ctx, &l.between, upper, segment.of(buf), l.between.host); err != nil {
				return err
			}
		}
		if err := l.bcast(ctx, segment.of(buf)); err != nil {
			return err
		}
	}
	return nil
}

// TwoLevelAllreduce is Allreduce in two levels, unless that would change the
// order of an operator that needs it, or there is only one.
func TwoLevelAllreduce(ctx context.Context, g *engine.Group, dst, src []byte, op *reduce.Op) error {
	if !reducesByHost(g, op) || len(g.Topology().Leaders) == 1 {
		return Allreduce(ctx, g, dst, src, op)
	}
	l := levelFor(g, 0)
	var last []byte // reduced between hosts, and not yet broadcast
	for segment := range cut(len(src), allreduceSegment(g, l.between.size), op.Element).all {
		result := segment.of(dst)
		partial, err := l.reduce(ctx, result, segment.of(src), op)
		if err == nil && segment.start > 0 {
			err = l.bcast(ctx, last)
		}
		if err == nil && l.speaks {
			upper := choose(g).allreduceByMessages(l.between.size, segment.len(), op)
			err = allreduceByMessages(ctx, &l.between, upper, result, partial, op)
		}
		if last = result; err != nil {
			return err
		}
	}
	return l.bcast(ctx, last)
}

func twoLevelReduce(ctx context.Context, g *engine.Group, dst, src []byte, op *reduce.Op, root int) error {
	l := levelFor(g, root)
	for segment := range cut(len(src), g.Segment(), op.Element).all {
		var room []byte
		if l.speaks {
			room = g.Scratch(hostScratch, segment.len())
		}
		partial, err := l.reduce(ctx, room, segment.of(src), op)
		if err == nil && l.speaks {
			err = binomialReduce(ctx, &l.between, segment.of(dst), partial, op, l.between.host)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// twoLevelAllgather moves the same piece of every rank's src at a time, through
// a buffer in which each host's pieces lie together.
func twoLevelAllgather(ctx context.Context, g *engine.Group, dst, src []byte) error {
	l, topology := levelFor(g, 0), g.Topology()
	for piece := range cut(len(src), g.Segment()/g.Size(), 1).all {
		size := piece.len()
		byHost := g.Scratch(hostScratch, g.Size()*size)
		start := func(host int) int { return topology.HostStart[host] * size }
		ours := byHost[start(l.between.rank):]

		var err error
		if b := g.Board(); b != nil {
			err = gatherToLeader(ctx, b, ours, piece.of(src))
		} else {
			copy(ours, piece.of(src))
		}
		if err == nil && l.speaks {
			err = disseminationAllgather(ctx, &l.between, byHost, start)
		}
		if err == nil {
			err = l.bcast(ctx, byHost)
		}
		if err != nil {
			return err
		}
		for i, rank := range topology.ByHost {
			copy(piece.of(block(dst, rank, len(src))), block(byHost, i, size))
		}
	}
	return nil
}
