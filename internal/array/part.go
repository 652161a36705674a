package array

import (
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/datatype"
)

// A Part is one rank's part of an array.
type Part struct {
	Group   *collective.Group
	Layout  *Layout
	Element *datatype.Info
	Ghost   [MaxAxes]int // how deep on each axis
	Memory  Box          // its block, with the ghost cells unless that is empty
}

// NewPart describes this rank's.
func NewPart(g *collective.Group, l *Layout, element *datatype.Info, ghost [MaxAxes]int) *Part {
	p := &Part{Group: g, Layout: l, Element: element, Ghost: ghost, Memory: l.Block(g.Rank(), element.Size)}
	if p.Memory.Empty() {
		return p
	}
	for axis := range l.Shape {
		p.Memory.Start[axis] -= ghost[axis]
		p.Memory.Size[axis] += 2 * ghost[axis]
	}
	return p
}

// Side is the array's part in a redistribution.
func (p *Part) Side() Side {
	return Side{p.Memory, func(rank int) Box { return p.Layout.Block(rank, p.Element.Size) }}
}

// Hidden, embedded in a public type, lets other packages of this module reach a Part without exporting a name.
type Hidden struct{ part *Part }

// Hide wraps p.
func Hide(p *Part) Hidden { return Hidden{p} }

func (h *Hidden) reveal() *Part { return h.part }

// Reveal undoes Hide. The holder must not be nil.
func Reveal(holder interface{ reveal() *Part }) *Part { return holder.reveal() }

// ErrUnmade is the error for a field that has no Part.
var ErrUnmade = invalid("the field is nil, or not from grid.NewField")

// Check says why that many elements cannot be the data of p.
func (p *Part) Check(elements int) error {
	if want := p.Memory.Bytes(); elements*p.Element.Size != want {
		return invalid("len(Data) is %d, but the field was made with %d", elements, want/p.Element.Size)
	}
	return nil
}
