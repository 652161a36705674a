package array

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
	for holder := range min(l.Ranks[axis], cells) {
		block := l.share(axis, holder)
		at, end := block.Start-ghost, block.Start+block.Len+ghost
		if !l.Periodic[axis] {
			at, end = max(at, 0), min(end, cells)
		}
		for at < end {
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

// GhostPlan fills p's ghost cells straight from their owners, in one round.
func (p *Part) GhostPlan(corners bool) *Plan {
	l, me := p.Layout, p.Group.Rank()
	var held, owned [MaxAxes][]span
	for axis, place := range l.Coords(me) {
		if axis < len(l.Shape) {
			held[axis], owned[axis] = l.spans(axis, place, p.Ghost)
		}
	}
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
