package store

import (
	"context"
	"slices"
	"sync"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/npy"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A chunk is a rank's share of the file, within these bounds, and at least one item. Tests shrink them.
var (
	MinChunk = 64 << 10
	MaxChunk = 4 << 20
)

// A form is how an array lies in a file.
type form struct {
	itemSize   int
	fortran    bool
	sequential bool // so rank 0 takes every chunk, in order
}

// chunks is one rank's way through a file.
type chunks struct {
	x     *collective.Context
	a     *Array
	tiles tiling
	ranks int // that take chunks

	rounds  int
	buffers [2][]byte // for a chunk, as it goes from one form to the next
	room    int       // that each needs
	mover   array.Mover
}

func newChunks(x *collective.Context, a *Array, f form) *chunks {
	// The array's last axis runs through an element's items. In Fortran order their own axes lie apart.
	shape := append(slices.Clone(a.Cells), a.Type.Items())
	if f.fortran && len(a.Type.Axes) > 1 {
		shape = a.Shape()
	}
	size := max(a.Type.Size, f.itemSize, 1)
	limit := min(max(volume(shape)*size/x.Size()+1, MinChunk), MaxChunk)
	c := &chunks{x: x, a: a, tiles: newTiling(shape, f, max(limit/size, 1)), ranks: x.Size()}
	if f.sequential {
		c.ranks = 1
	}
	if a.Type.Size > 0 {
		c.rounds = (c.tiles.count() + c.ranks - 1) / c.ranks
	}
	c.room = volume(c.tiles.largest) * size
	x.Bytes += len(a.Data)
	return c
}

// tile returns a rank's chunk in a round, if it has one.
func (c *chunks) tile(rank, round int) (t tile, ok bool) {
	if rank < c.ranks {
		if share := array.Block0(c.tiles.count(), c.ranks, rank); round < share.Len {
			return c.tiles.at(share.Start + round), true
		}
	}
	return tile{}, false
}

// box is where a tile lies. An element's last axis runs through its bytes, and any others take axes that the cells lack.
func (c *chunks) box(t tile) array.Box {
	last := len(t.size) - 1
	b := array.Whole(t.size[:last], t.size[last]*c.a.Type.Size)
	copy(b.Start[:], t.start[:last])
	b.Start[array.MaxAxes] = t.start[last] * c.a.Type.Size
	return b
}

// fileSide is the chunks of a round.
func (c *chunks) fileSide(round int) array.Side {
	block := func(rank int) array.Box {
		if t, ok := c.tile(rank, round); ok {
			return c.box(t)
		}
		return array.Box{}
	}
	return array.Side{Memory: block(c.x.Rank()), Block: block}
}

// memorySide gives the boxes of whole cells the axes that the chunks' have.
func (c *chunks) memorySide(cells array.Side) array.Side {
	whole, axes := c.box(c.tiles.whole()), len(c.a.Cells)
	split := func(b array.Box) array.Box {
		copy(b.Size[axes:], whole.Size[axes:])
		return b
	}
	return array.Side{Memory: split(cells.Memory), Block: func(rank int) array.Box { return split(cells.Block(rank)) }}
}

func (c *chunks) move(ctx context.Context, dst array.Side, dstData []byte, src array.Side, srcData []byte) error {
	g := c.x.Comm().Group()
	return c.mover.Run(ctx, g, array.Redistribution(g, dst, src), dstData, srcData)
}

// bufferBeside returns one that does not hold chunk. Each takes memory only once it is used.
func (c *chunks) bufferBeside(chunk []byte) []byte {
	i := 0
	if sys.Overlap(chunk, c.buffers[0]) {
		i = 1
	}
	if c.buffers[i] == nil {
		c.buffers[i] = newBuffer(c.room)
	}
	return c.buffers[i]
}

func (c *chunks) convert(conversion *npy.Conversion, chunk []byte, items int) []byte {
	if !conversion.Needed() {
		return chunk
	}
	return conversion.Do(c.bufferBeside(chunk), chunk, items)
}

func (c *chunks) release() {
	for _, buffer := range c.buffers {
		releaseBuffer(buffer)
	}
}

// spareBuffers keeps chunks from piling up: beside a large array, garbage is seldom collected.
var spareBuffers = sync.Pool{New: func() any { return new([]byte) }}

func newBuffer(size int) []byte {
	return slices.Grow((*spareBuffers.Get().(*[]byte))[:0], size)[:size]
}

func releaseBuffer(buffer []byte) {
	if buffer != nil {
		spareBuffers.Put(&buffer)
	}
}
