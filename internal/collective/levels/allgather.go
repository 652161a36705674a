package levels

import (
	"context"

	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/flat"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// allgatherByLevel is for parts on whose lengths all ranks agree. Each rail moves
// the same piece of every part at a time, through a buffer in which each domain's
// pieces lie together.
func allgatherByLevel(ctx context.Context, x *collective.Context, dst func(rank int) []byte, src []byte) error {
	total, longest := 0, 0
	for rank := range x.Size() {
		total, longest = total+len(dst(rank)), max(longest, len(dst(rank)))
	}
	rails := x.Comm().Shape().Rails(total)
	for done := 0; ; {
		unfinished := 0 // the fewer, the longer their pieces can be
		for rank := range x.Size() {
			if len(dst(rank)) > done {
				unfinished++
			}
		}
		end := min(done+rails*max(x.Segment()/max(unfinished, 1), 1), longest)
		if err := allgatherLap(ctx, x, lap{flat.Span{Start: done, End: end}, rails, 1}, dst, src); err != nil || end == longest {
			return err
		}
		done = end
	}
}

func allgatherLap(ctx context.Context, x *collective.Context, l lap, dst func(rank int) []byte, src []byte) error {
	topology := x.Comm().Topology()
	// The piece of the ith rank in order begins at offsets[i] in a rail's buffer.
	offsets := sys.Slice[int64](x.Scratch(collective.Offsets, 8*(x.Size()+1)))
	layOut := func(s stack) (ordered []byte) {
		piece := l.slice(s.rail)
		offsets[0] = 0
		for i, rank := range topology.Order {
			offsets[i+1] = offsets[i] + int64(len(piece.Of(dst(rank))))
		}
		if s.speaks() { // its buffer must outlast the other rails' broadcasts
			return x.Scratch(collective.BetweenLevels, int(offsets[x.Size()]))
		}
		return x.Scratch(collective.Packed, int(offsets[x.Size()]))
	}

	for rail := range l.rails {
		s := stackOf(x, 0, rail)
		ordered, own := layOut(s), l.slice(rail).Of(src)
		for level := range s.below {
			t, start := s.team(level), topology.Levels[level].Start
			shape := t.Shape()
			part := func(member int) []byte { return ordered[offsets[start[member]]:offsets[start[member+1]]] }
			if err := flat.GathervBy(ctx, &t, shape.Uneven(), part, own, t.Speaker); err != nil {
				return err
			}
			own = ordered[offsets[start[0]]:offsets[start[t.Size]]]
		}
	}
	if s, _ := ownRail(x, 0, l.rails); s.onTop {
		ordered, top, start := layOut(s), s.top(), topology.Levels[s.below].Start
		if err := flat.AllgatherInPlace(ctx, &top, ordered, func(member int) int { return int(offsets[start[member]]) }); err != nil {
			return err
		}
	}
	for rail := range l.rails {
		s, piece := stackOf(x, 0, rail), l.slice(rail)
		ordered := layOut(s)
		if err := s.bcastDown(ctx, ordered, 0); err != nil {
			return err
		}
		for i, rank := range topology.Order {
			copy(piece.Of(dst(rank)), ordered[offsets[i]:])
		}
	}
	return nil
}
