package levels

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/reduce"
)

// reduceLap combines each domain's src, for each rail's slice, into the room of
// that rail's speaker. On the top teams' ranks it returns where the result is,
// which is in src if there was nothing to combine.
func reduceLap(ctx context.Context, x *collective.Context, l lap, room, src []byte, op *reduce.Op, root int) (partial []byte, err error) {
	host := x.Level(0, root)
	own, speaks := ownRail(x, root, l.rails)
	switch partial = room; {
	case host.Size == 1:
		partial = l.Of(src)
	case host.Size == l.rails: // each reduces its own slice, so none is copied again
		slice := func(member int) []byte { return l.slice(host.After(member, -host.Speaker)).Of(src) }
		err = flat.ReduceScatterParts(ctx, &host, room, slice, l.slice(l.rails-1).Len(), op)
	default:
		for rail := 0; err == nil && rail < l.rails; rail++ {
			var dst []byte
			if speaks && rail == own.rail {
				dst = room
			}
			err = flat.Reduce(ctx, &host, dst, l.slice(rail).Of(src), op, host.After(host.Speaker, rail))
		}
	}
	for level := 1; err == nil && level < own.below; level++ {
		if t := own.team(level); t.Size > 1 {
			err = flat.Reduce(ctx, &t, room, partial, op, t.Speaker)
			partial = room
		}
	}
	return partial, err
}

// AllreduceByLevel is Allreduce level by level, unless that would change the
// order of an operator that needs it, or there is only one host.
func AllreduceByLevel(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op) error {
	shape := x.Comm().Shape()
	if shape.Widens(op) {
		return widened(x, dst, src, op, func(wide []byte, op *reduce.Op) error { return AllreduceByLevel(ctx, x, wide, wide, op) })
	}
	if !shape.ReducesByLevel(op) || shape.Hosts == 1 {
		return flat.Allreduce(ctx, x.Everyone(), dst, src, op)
	}
	rails := shape.Rails(len(src))
	s, _ := ownRail(x, 0, rails)
	var last lap // reduced at the top, and not yet broadcast
	for span := range flat.Cut(len(src), rails*shape.AllreduceSegment(), op.Element).All {
		l := lap{span, rails, op.Element}
		result := l.slice(s.rail).Of(dst)
		partial, err := reduceLap(ctx, x, l, result, src, op, 0)
		if err == nil {
			err = bcastLap(ctx, x, last, dst, 0, 0)
		}
		if err == nil && s.onTop {
			top := s.top()
			err = flat.Allreduce(ctx, &top, result, partial, op)
		}
		if err != nil {
			return err
		}
		last = l
	}
	return bcastLap(ctx, x, last, dst, 0, 0)
}

func reduceByLevel(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op, root int) error {
	rails, host := x.Comm().Shape().Rails(len(src)), x.Level(0, root)
	s, speaks := ownRail(x, root, rails)
	for span := range flat.Cut(len(src), rails*x.Segment(), op.Element).All {
		l := lap{span, rails, op.Element}
		var room []byte
		if x.Rank() == root {
			room = l.slice(0).Of(dst)
		} else if speaks {
			room = x.Scratch(collective.BetweenLevels, l.slice(s.rail).Len())
		}
		partial, err := reduceLap(ctx, x, l, room, src, op, root)
		if err == nil && s.onTop {
			top := s.top()
			err = flat.Reduce(ctx, &top, room, partial, op, top.Speaker)
		}
		// The other rails end at root's neighbors.
		switch {
		case err != nil || rails == 1:
		case x.Rank() == root:
			for rail := 1; rail < rails; rail++ {
				host.StartRecv(host.After(host.Rank, rail), l.slice(rail).Of(dst))
			}
			err = x.Complete(ctx)
		case speaks && host.MemberOf(root) != collective.Nobody:
			err = host.Send(ctx, room, host.Speaker)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reduceScatterByLevel has each rail take a piece of every block. Its speakers
// reduce their hosts' pieces, halve them among each other, and scatter the results.
func reduceScatterByLevel(ctx context.Context, x *collective.Context, dst, src []byte, op *reduce.Op) error {
	shape, topology := x.Comm().Shape(), x.Comm().Topology()
	rails, host := shape.Rails(len(src)), x.Level(0, 0)
	onHost := host.Shape()
	for span := range flat.Cut(len(dst), rails*(shape.Workspace()/x.Size()), op.Element).All {
		l := lap{span, rails, op.Element}
		var work []byte
		for rail := range rails {
			piece := l.slice(rail)
			packed := x.Scratch(collective.Packed, x.Size()*piece.Len())
			for i := range x.Size() {
				copy(flat.Block(packed, i, piece.Len()), piece.Of(flat.Block(src, fromHere(x, i), len(dst))))
			}
			var room []byte
			if rail == host.Rank {
				room = x.Scratch(collective.BetweenLevels, len(packed))
				work = room
			}
			if err := flat.Reduce(ctx, &host, room, packed, op, rail); err != nil {
				return err
			}
		}
		if host.Rank < rails {
			hosts, first, size := x.Hosts(0, host.Rank), topology.ByHost.Start, l.slice(host.Rank).Len()
			start := func(i int) int {
				turns, member := (hosts.Rank+i)/hosts.Size, (hosts.Rank+i)%hosts.Size
				return (turns*x.Size() + first[member] - first[hosts.Rank]) * size
			}
			if err := flat.Halve(ctx, &hosts, work, start, op); err != nil {
				return err
			}
			work = work[:host.Size*size]
		}
		for rail := range rails {
			piece := l.slice(rail)
			if err := flat.ScatterBy(ctx, &host, onHost.Scatter(piece.Len()), piece.Of(dst), work, rail); err != nil {
				return err
			}
		}
	}
	return nil
}
