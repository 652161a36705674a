package grid

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/sys"
)

var copyKind = collective.Declare(collective.Kind{Name: "grid.Copy"})

// A copyPlan is for copies into one field, from any that is laid out as from is.
type copyPlan struct {
	from   *array.Part
	signed *datatype.Info // the element and both layouts, for the signature
	plan   *array.Plan    // nil until first used
}

// keptCopies is enough for a field that takes turns among the layouts of an FFT.
const keptCopies = 4

// Copy gives each cell of dst the value of that cell of src, and leaves dst's ghosts
// alone. Their grids have one Shape and are over the same ranks, but may divide the
// cells differently: from rows to columns, it is the transpose of a parallel FFT.
//
// It is a collective on both grids. Repeating it allocates nothing.
func Copy[T any](ctx context.Context, dst, src *Field[T]) error {
	return copyField(ctx, dst.contents(), src.contents())
}

func copyField(ctx context.Context, dst, src contents) error {
	// Ranks that mix up dst and src must still meet on one communicator, to find that out.
	on := cmp.Or(dst.field, src.field)
	if on == nil {
		return unmade(copyKind)
	}
	call := typed.Call{Kind: copyKind, Bytes: len(src.data)}
	var c *copyPlan
	if dst.field != nil && src.field != nil {
		if src.part.Group.ID() < dst.part.Group.ID() {
			on = src.field
		}
		c = dst.copyFrom(src.part)
		call.Type = c.signed
		call.Count, _ = array.Product(src.part.Layout.Shape, array.MaxCells)
	}
	return call.Run(ctx, on.grid.comm, func(*collective.Context) error {
		if err := checkCopy(dst, src); err != nil {
			return err
		}
		if c.plan == nil {
			c.plan = array.Redistribution(on.part.Group, dst.part.Side(), src.part.Side())
		}
		return dst.copier.Run(ctx, on.part.Group, c.plan, dst.data, src.data)
	})
}

func (f *field) copyFrom(src *array.Part) *copyPlan {
	for _, c := range f.copies {
		if c.from.Layout == src.Layout && c.from.Ghost == src.Ghost {
			return c
		}
	}
	if len(f.copies) == keptCopies {
		f.copies = slices.Delete(f.copies, 0, 1)
	}
	c := &copyPlan{from: src, signed: datatype.Qualified(src.Element, fmt.Sprintf("to %s from %s", f.part.Layout, src.Layout))}
	f.copies = append(f.copies, c)
	return c
}

func checkCopy(dst, src contents) error {
	if dst.field == nil || src.field == nil {
		return array.ErrUnmade
	}
	to, from := dst.part, src.part
	switch {
	case dst.grid.closed.Load() || src.grid.closed.Load():
		return fault.New(fault.ErrClosed, "the grid of dst or of src is closed")
	case !slices.Equal(to.Layout.Shape, from.Layout.Shape):
		return typed.Invalid("dst has %s cells, but src has %s", array.Spell(to.Layout.Shape), array.Spell(from.Layout.Shape))
	case !to.Group.SameMembers(from.Group):
		return typed.Invalid("the grids of dst and src are not over the same ranks in the same order")
	case dst.field != src.field && sys.Overlap(dst.data, src.data):
		return typed.Invalid("the Data of dst and src overlap")
	}
	return cmp.Or(to.Check(dst.elements), from.Check(src.elements))
}
