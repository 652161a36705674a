package grid

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
)

var (
	newKind   = collective.Declare(collective.Kind{Name: "grid.New"})
	alongKind = collective.Declare(collective.Kind{Name: "grid.Along"})
)

// Config describes a grid. It must be the same on every rank.
type Config struct {
	// Shape is the number of cells along each axis.
	Shape []int
	// Ranks is the number of ranks along each axis; their product is the size of the
	// communicator. Where it is nil, or has a 0, it is chosen so that as few blocks as
	// possible are empty, and then so that they share the least surface.
	Ranks []int
	// Periodic says which axes wrap round. Nil means none.
	Periodic []bool
	// Sizes gives, for each axis, the cells of each of its blocks. They may be 0, and must
	// sum to the Shape. It sets Ranks. Where it is nil, or an axis is, the blocks are even.
	Sizes [][]int
}

// A Grid is an array's cells, divided among the ranks of a communicator. Its
// methods panic on an axis or a rank that it does not have.
type Grid struct {
	comm   *comm.Comm
	layout *array.Layout
	closed atomic.Bool
}

// New is a collective that makes a grid. Ranks keep their numbers, and the grid's
// traffic never meets c's. After a mistake in config, c stays usable.
func New(ctx context.Context, c *comm.Comm, config Config) (*Grid, error) {
	var g *Grid
	call := typed.Call{Kind: newKind}
	err := call.Run(ctx, c, func(x *collective.Context) error {
		layout, err := array.NewLayout(array.Wish(config), x.Size())
		if err := array.AgreeOn(ctx, x, fmt.Sprint(layout), err); err != nil {
			return err
		}
		own, err := derive.Split(ctx, x, 0, 0, "grid", "")
		if err == nil {
			g = &Grid{comm: (*comm.Comm)(own), layout: layout}
		}
		return err
	})
	return g, err
}

func (g *Grid) group() *collective.Group { return (*collective.Comm)(g.comm).Group() }

// Ranks returns the number of ranks along each axis.
func (g *Grid) Ranks() []int { return slices.Clone(g.layout.Ranks) }

// Coords returns a rank's place along each axis.
func (g *Grid) Coords(rank int) []int {
	g.checkRank("Coords", rank)
	coords := g.layout.Coords(rank)
	return coords[:len(g.layout.Shape)]
}

// Shift returns the ranks that lie by places before and after this one along an axis:
// those to receive from and to send to, when data moves that far. Past an edge that is
// not periodic they are [comm.NoRank].
func (g *Grid) Shift(axis, by int) (from, to int) {
	l := g.layout
	if uint(axis) >= uint(len(l.Shape)) {
		panic(fmt.Sprintf("grid.Shift: there is no axis %d in a grid of %d", axis, len(l.Shape)))
	}
	places := l.Ranks[axis]
	neighbor := func(sign int) int {
		coords := l.Coords(g.comm.Rank())
		place := coords[axis] + sign*(by%places)
		if !l.Periodic[axis] && (by/places != 0 || place < 0 || place >= places) {
			return comm.NoRank
		}
		coords[axis] = array.Wrap(place, places)
		return l.RankAt(coords)
	}
	return neighbor(-1), neighbor(1)
}

// Block returns the first cell that a rank owns, and how many it owns along each axis.
// An axis without Sizes is divided as by spmd.Block0, so with more ranks than cells some blocks are empty.
func (g *Grid) Block(rank int) (start, size []int) {
	g.checkRank("Block", rank)
	block, axes := g.layout.Block(rank, 1), len(g.layout.Shape)
	return block.Start[:axes:axes], block.Size[:axes:axes]
}

// Owner returns the rank that owns a cell. Past an edge it wraps round if the axis is
// periodic, and otherwise returns [comm.NoRank].
func (g *Grid) Owner(cell ...int) int {
	l := g.layout
	if len(cell) != len(l.Shape) {
		panic(fmt.Sprintf("grid.Owner: %d coordinates for a grid of %d axes", len(cell), len(l.Shape)))
	}
	var coords [array.MaxAxes]int
	for axis, at := range cell {
		if !l.Periodic[axis] && uint(at) >= uint(l.Shape[axis]) {
			return comm.NoRank
		}
		coords[axis] = l.PlaceOf(axis, array.Wrap(at, l.Shape[axis]))
	}
	return l.RankAt(coords)
}

func (g *Grid) checkRank(method string, rank int) {
	if uint(rank) >= uint(g.comm.Size()) {
		panic(fmt.Sprintf("grid.%s: there is no rank %d in a grid of %d", method, rank, g.comm.Size()))
	}
}

// Along is a collective that makes a communicator of the ranks whose places differ from
// this one's only on the given axes, in the grid's order. With two axes, Along(ctx, 1) is
// this rank's row, and Along(ctx, 0) its column. The caller closes it.
func (g *Grid) Along(ctx context.Context, axes ...int) (*comm.Comm, error) {
	if g == nil {
		return nil, typed.Wrap(nil, alongKind, errNilGrid)
	}
	var along *collective.Comm
	call := typed.Call{Kind: alongKind}
	err := call.Run(ctx, g.comm, func(x *collective.Context) (err error) {
		first, sorted := g.layout.Coords(x.Rank()), slices.Sorted(slices.Values(axes))
		for i, axis := range sorted {
			if uint(axis) >= uint(len(g.layout.Shape)) || i > 0 && axis == sorted[i-1] {
				err = typed.Invalid("the axes are %v; they must differ, and be from 0 to %d", axes, len(g.layout.Shape)-1)
				break
			}
			first[axis] = 0
		}
		if err := array.AgreeOn(ctx, x, fmt.Sprint("axes ", sorted), err); err != nil {
			return err
		}
		color := g.layout.RankAt(first)
		along, err = derive.Split(ctx, x, color, 0, "along", fmt.Sprintf("%v(%d)", sorted, color))
		return err
	})
	return (*comm.Comm)(along), err
}

var errNilGrid = typed.Invalid("the grid is nil")

// Close makes present and future collectives on g and its fields fail with
// [comm.ErrClosed]. It involves no other rank, and the fields keep their data.
// Closing a nil or closed grid does nothing.
func (g *Grid) Close() error {
	if g == nil {
		return nil
	}
	g.closed.Store(true)
	return g.comm.Close()
}
