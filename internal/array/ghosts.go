package array

import "slices"

// A span is cells along one axis that the ranks at one place hold, as their own
// or as ghosts, and that those at one place own.
type span struct {
	holder, owner    int // places along the axis
	at, source, size int // where the holder and the owner count them from, and how many
	ghost            bool
}

// spans lists, in one order on all ranks, those that the ranks at a place hold and those that they own.
func (l *Layout) spans(axis, place, ghost int) (held, owned []span) {
	cells := l.Shape[axis]
	for holder := range l.Ranks[axis] {
		block := l.share(axis, holder)
		at, end := block.Start-ghost, block.Start+block.Len+ghost
		if !l.Periodic[axis] {
			at, end = max(at, 0), min(end, cells)
		}
		for block.Len > 0 && at < end {
			s := span{holder: holder, at: at, source: Wrap(at, cells), ghost: at != block.Start}
			s.owner = l.PlaceOf(axis, s.source)
			theirs := l.share(axis, s.owner)
			s.size = min(theirs.Start+theirs.Len-s.source, end-at)
			if holder == place {
				held = append(held, s)
			}
			if s.owner == place {
				owned = append(owned, s)
			}
			at += s.size
		}
	}
	return held, owned
}

// allSpans are this rank's, for each axis.
func (p *Part) allSpans() (held, owned [MaxAxes][]span) {
	coords := p.Layout.Coords(p.Group.Rank())
	for axis := range p.Layout.Shape {
		held[axis], owned[axis] = p.Layout.spans(axis, coords[axis], p.Ghost[axis])
	}
	return held, owned
}

// GhostPlan fills p's ghost cells straight from their owners, in one round.
func (p *Part) GhostPlan(corners bool) *Plan {
	me := p.Group.Rank()
	held, owned := p.allSpans()
	b := newBuilder(p.Group, p.Memory, p.Memory)
	p.ghostBoxes(&held, corners, func(_, owner int, ghosts, source Box) {
		if owner == me {
			b.keep(ghosts, source)
		} else {
			b.receive(owner, ghosts, p.cachedPart(&ghosts))
		}
	})
	p.ghostBoxes(&owned, corners, func(holder, _ int, _, source Box) {
		if holder != me {
			b.send(holder, source, p.cachedPart(&source))
		}
	})
	return b.plan(allAtOnce).interleave()
}

// GhostPattern pairs the cells that GhostPlan would. Both of its arrays are p's memory, which has that many cells.
// Spans come in the order of their cells, so a rank's ghosts of one cell are listed as they lie in its memory.
func (p *Part) GhostPattern(corners bool, cells int) (*Pattern, error) {
	if cells > MaxListed {
		return nil, invalid("the block has %d cells with its ghosts; the limit for a reduction is %d", cells, MaxListed)
	}
	held, owned := p.allSpans()
	ghosts, sources := make([][]uint32, p.Group.Size()), make([][]uint32, p.Group.Size())
	p.ghostBoxes(&held, corners, func(_, owner int, box, _ Box) { ghosts[owner] = p.appendCells(ghosts[owner], &box, 0, 0) })
	p.ghostBoxes(&owned, corners, func(holder, _ int, _, box Box) { sources[holder] = p.appendCells(sources[holder], &box, 0, 0) })
	return NewPattern(p.Group, listOf(ghosts), listOf(sources), cells), nil
}

// appendCells lists those of a box that lie in one layer of p's memory, counted over the axes before axis.
func (p *Part) appendCells(cells []uint32, box *Box, axis, layer int) []uint32 {
	if axis == len(p.Layout.Shape) {
		return append(cells, uint32(layer))
	}
	first := layer*p.Memory.Size[axis] + box.Start[axis] - p.Memory.Start[axis]
	for i := range box.Size[axis] {
		cells = p.appendCells(cells, box, axis+1, first+i)
	}
	return cells
}

func listOf(byRank [][]uint32) List {
	list := List{slices.Concat(byRank...), []int{0}}
	for rank, cells := range byRank {
		list.Starts = append(list.Starts, list.Starts[rank]+len(cells))
	}
	return list
}

// cachedPart is how many bytes of a box lie on so few cache lines that those of
// several faces fit a core's own cache together. However short a row is, it takes a line.
func (p *Part) cachedPart(box *Box) int {
	const lines, lineSize = 2048, 64
	return lines * min(box.Size[len(p.Layout.Shape)-1]*p.Element.Size, lineSize)
}

// ghostBoxes visits each box of ghosts that is made of one of the spans of each axis.
func (p *Part) ghostBoxes(spans *[MaxAxes][]span, corners bool, visit func(holder, owner int, ghosts, source Box)) {
	l := p.Layout
	var holder, owner [MaxAxes]int
	ghosts := Whole(l.Shape, p.Element.Size)
	source := ghosts
	var choose func(axis int, outside bool)
	choose = func(axis int, outside bool) {
		if axis == len(l.Shape) {
			if outside {
				visit(l.RankAt(holder), l.RankAt(owner), ghosts, source)
			}
			return
		}
		for _, s := range spans[axis] {
			if s.ghost && outside && !corners {
				continue
			}
			holder[axis], ghosts.Start[axis], ghosts.Size[axis] = s.holder, s.at, s.size
			owner[axis], source.Start[axis], source.Size[axis] = s.owner, s.source, s.size
			choose(axis+1, outside || s.ghost)
		}
	}
	choose(0, false)
}
