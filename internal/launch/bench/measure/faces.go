package measure

import (
	"fmt"
	"iter"
	"math"
	"runtime"

	"github.com/shmcomm/shmcomm/grid"
)

// faces give every rank a cube of float64s, in a ring along one axis, and fill
// the ghost cells on that axis. The size is that of one face.
var faces = []*Operation{
	{Name: "facefast", Pairwise: true, cubic: true, prepare: exchangeAlong(2), check: checkGhosts},
	{Name: "faceslow", Pairwise: true, cubic: true, prepare: exchangeAlong(0), check: checkGhosts},
}

// edgeOf is the cells along the smallest cube whose face holds so many bytes.
func edgeOf(bytes int) int { return max(int(math.Ceil(math.Sqrt(float64(bytes)/wordSize))), 1) }

// cube is a rank's block, inside one layer of ghost cells.
type cube struct {
	*grid.Field[float64]
	edge, axis int
}

func exchangeAlong(axis int) func(*trial) error {
	return func(t *trial) error {
		edge := edgeOf(t.Bytes)
		config := grid.Config{Shape: []int{edge, edge, edge}, Ranks: []int{1, 1, 1}, Periodic: make([]bool, 3)}
		config.Shape[axis], config.Ranks[axis], config.Periodic[axis] = edge*t.size, t.size, true
		g, err := grid.New(t.ctx, t.world, config)
		if err != nil {
			return err
		}
		field, err := grid.NewField[float64](g, 1)
		if err != nil {
			return err
		}
		clear(field.Data) // to touch every page
		runtime.GC()
		t.cube, t.finish = &cube{field, edge, axis}, g.Close
		t.call = func(t *trial) error { return field.Exchange(t.ctx, grid.Faces) }
		return nil
	}
}

// layer yields the indexes of the cells at one place on the axis. The ghosts are at 0 and edge+1.
func (c *cube) layer(place int) iter.Seq[int] {
	return func(yield func(int) bool) {
		outer, inner := c.Stride[1], c.Stride[2]
		if c.axis == 2 {
			outer, inner = c.Stride[0], c.Stride[1]
		}
		for i := 1; i <= c.edge; i++ {
			for j := 1; j <= c.edge; j++ {
				if !yield(place*c.Stride[c.axis] + i*outer + j*inner) {
					return
				}
			}
		}
	}
}

// rewrite gives each cell of the two faces its index, plus the seed.
func (c *cube) rewrite(seed uint64) {
	for _, place := range [...]int{1, c.edge} {
		for at := range c.layer(place) {
			c.Data[at] = float64(int64(seed) + int64(at))
		}
	}
}

func checkGhosts(t *trial) error {
	c := t.cube
	left, right := t.neighbours()
	across := c.edge * c.Stride[c.axis] // from a ghost's index to its owner's
	for _, side := range [...]struct{ place, owner, shift int }{{0, left, across}, {c.edge + 1, right, -across}} {
		for at := range c.layer(side.place) {
			if got, want := c.Data[at], float64(int64(t.seed(side.owner))+int64(at+side.shift)); got != want {
				return fmt.Errorf("wrong result: the ghost at index %d is %v, not %v", at, got, want)
			}
		}
	}
	return nil
}
