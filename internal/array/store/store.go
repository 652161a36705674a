// Package store writes and reads a divided array as one .npy file. Its functions that take
// a collective's context run on all ranks, and a failure is the same Refusal on each.
//
// A block lies in the file as many short runs, so no rank writes its own. The file is
// cut into chunks, and each rank has a range of them. In each round every rank gathers one
// chunk from its owners and writes it in one call, or reads one and deals it out.
package store

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/npy"
	"github.com/shmcomm/shmcomm/internal/collective"
)

// An Array is what a file holds.
type Array struct {
	Part *array.Part
	Type npy.Type
	Data []byte
	// Replicated says that every rank holds all of it, and not only its block.
	Replicated bool
}

// Shape is the file's: the array's axes, and then those of an element.
func (a *Array) Shape() []int { return slices.Concat(a.Part.Layout.Shape, a.Type.Axes) }

// String is what all ranks must agree on.
func (a *Array) String() string {
	return fmt.Sprintf("%s × %s on %s ranks", array.Spell(a.Shape()), a.Type.Name, array.Spell(a.Part.Layout.Ranks))
}

// A chunk is a rank's share of the file, within these bounds. Tests shrink them.
var (
	MinChunk = 64 << 10
	MaxChunk = 4 << 20
)

// chunks is one rank's way through a file.
type chunks struct {
	x      *collective.Context
	a      *Array
	whole  array.Box
	slabs  array.Slabs
	rounds int
	buffer []byte // nil if this rank has no chunk
	mover  array.Mover
}

func newChunks(x *collective.Context, a *Array) *chunks {
	c := &chunks{x: x, a: a, whole: array.Whole(a.Part.Layout.Shape, a.Part.Element.Size)}
	limit := min(max(c.whole.Bytes()/x.Size()+1, MinChunk), MaxChunk)
	c.slabs = c.whole.Cut(limit)
	c.rounds = (c.slabs.Count + x.Size() - 1) / x.Size()
	if x.Rank() < c.slabs.Count {
		c.buffer = newBuffer(min(limit, c.whole.Bytes()))
	}
	x.Bytes += len(a.Data)
	return c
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

// round returns the chunks of a round, and this rank's with its offset in the data. It may be empty.
func (c *chunks) round(round int) (side array.Side, chunk []byte, offset int) {
	side.Block = func(rank int) array.Box {
		if share := array.Block0(c.slabs.Count, c.x.Size(), rank); round < share.Len {
			return c.slabs.At(share.Start + round)
		}
		return array.Box{}
	}
	side.Memory = side.Block(c.x.Rank())
	return side, c.buffer[:side.Memory.Bytes()], c.whole.Offset(&side.Memory)
}

func (c *chunks) move(ctx context.Context, dst array.Side, dstData []byte, src array.Side, srcData []byte) error {
	g := c.x.Comm().Group()
	return c.mover.Run(ctx, g, array.Redistribution(g, dst, src), dstData, srcData)
}
