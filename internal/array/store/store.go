// Package store writes and reads a divided array as one .npy file. Its functions that take
// a collective's context run on all ranks, and a failure is the same Refusal on each.
//
// A block lies in the file as many short runs, so no rank writes its own. The file is
// cut into chunks, and each rank has a range of them. In each round every rank gathers one
// chunk from its owners and writes it in one call, or reads one and deals it out.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/npy"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/sys"
	"github.com/shmcomm/shmcomm/spmd"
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
		size := min(limit, c.whole.Bytes())
		c.buffer = slices.Grow((*spareBuffers.Get().(*[]byte))[:0], size)[:size]
	}
	x.Bytes += len(a.Data)
	return c
}

// spareBuffers keeps chunks from piling up: beside a large array, garbage is seldom collected.
var spareBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (c *chunks) release() {
	if buffer := c.buffer; buffer != nil {
		spareBuffers.Put(&buffer)
	}
}

// round returns the chunks of a round, and this rank's with its offset in the data. It may be empty.
func (c *chunks) round(round int) (side array.Side, chunk []byte, offset int) {
	side.Block = func(rank int) array.Box {
		if share := spmd.Divide(c.slabs.Count, c.x.Size(), rank, spmd.Block0); round < share.Len {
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

// Write fills an empty file that rank 0 has made, and syncs it. Name is for errors.
// Sum, if not nil, gets this rank's part of the file's checksum.
func Write(ctx context.Context, x *collective.Context, path, name string, a *Array, sum *Sum) error {
	c, header := newChunks(x, a), npy.Encode(a.Type.Descr, a.Shape())
	defer c.release()
	// The file gets its size before any rank opens it. Linux's NFS client writes the whole of a
	// page that it takes to be past the end, with zeros where another host's bytes belong.
	size := int64(len(header) + c.whole.Bytes())
	if err := array.OnFirst(ctx, x, func() error { return CannotWrite(name, os.Truncate(path, size)) }); err != nil {
		return err
	}
	var f *os.File
	var failure error
	if c.buffer != nil || x.Rank() == 0 {
		f, failure = os.OpenFile(path, os.O_WRONLY, 0)
		if failure == nil {
			defer f.Close()
		} else if errors.Is(failure, os.ErrNotExist) {
			failure = fmt.Errorf("%w: all ranks must see the file system that rank 0 does", failure)
		}
	}
	write := func(data []byte, offset int) {
		if failure = cmp.Or(failure, ctx.Err()); failure == nil && len(data) > 0 {
			_, failure = f.WriteAt(data, int64(offset))
			sys.StartWriteback(f, int64(offset), int64(len(data)))
			sum.add(data, offset)
		}
	}
	if x.Rank() == 0 {
		write(header, 0)
	}
	for round := range c.rounds {
		// This also keeps a rank from sending chunk after chunk to one that is still writing.
		if err := derive.AgreeNaming(ctx, x, CannotWrite(name, failure)); err != nil {
			return err
		}
		side, chunk, offset := c.round(round)
		if err := c.move(ctx, side, chunk, a.Part.Side(), a.Data); err != nil {
			return err
		}
		write(chunk, len(header)+offset)
	}
	if f != nil && failure == nil {
		failure = cmp.Or(f.Sync(), f.Close())
	}
	return derive.AgreeNaming(ctx, x, CannotWrite(name, failure))
}

// CannotWrite names what an error, if any, has kept from being written.
func CannotWrite(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", name, err)
}

// Open opens a .npy file and reads its header. It is local.
func Open(path string) (*os.File, *npy.Header, error) {
	f, err := OpenRegular(path)
	if err != nil {
		return nil, nil, err
	}
	header, err := npy.ReadHeader(f)
	if err != nil {
		f.Close()
		return nil, nil, cannotRead(path, err)
	}
	return f, header, nil
}

func cannotRead(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// openAs is Open for a file that must hold all of an array like a.
func openAs(path string, a *Array) (*os.File, *npy.Header, error) {
	f, header, err := Open(path)
	if err != nil {
		return nil, nil, err
	}
	whole := array.Whole(a.Part.Layout.Shape, a.Part.Element.Size)
	size, err := f.Seek(0, io.SeekEnd)
	err = cmp.Or(err, header.Check(a.Type, a.Shape()))
	if need := int64(len(header.Raw) + whole.Bytes()); err == nil && size < need {
		err = fmt.Errorf("it is too short: it has %d bytes, and its shape needs %d", size, need)
	}
	if err != nil {
		f.Close()
		return nil, nil, cannotRead(path, err)
	}
	return f, header, nil
}

// Read fills a from a file. It changes nothing unless every rank finds the
// header and the length right. Sum, if not nil, gets this rank's part of the checksum.
func Read(ctx context.Context, x *collective.Context, path string, a *Array, sum *Sum) error {
	f, header, err := openAs(path, a)
	if err == nil {
		defer f.Close()
	}
	if err := derive.AgreeNaming(ctx, x, err); err != nil {
		return err
	}
	if x.Rank() == 0 {
		sum.add(header.Raw, 0)
	}
	c, dst := newChunks(x, a), a.Part.Side()
	defer c.release()
	if a.Replicated {
		dst.Block = func(int) array.Box { return c.whole }
	}
	for round := range c.rounds {
		side, chunk, offset := c.round(round)
		err := ctx.Err()
		if offset += len(header.Raw); err == nil && len(chunk) > 0 {
			_, err = f.ReadAt(chunk, int64(offset))
			sum.add(chunk, offset)
		}
		if err := derive.AgreeNaming(ctx, x, cannotRead(path, err)); err != nil {
			return err
		}
		if a.Type.Name == npy.Bool {
			for i, b := range chunk {
				chunk[i] = min(b, 1) // NumPy takes any other byte as true, and Go must not see one
			}
		}
		if err := c.move(ctx, dst, a.Data, side, chunk); err != nil {
			return err
		}
	}
	return nil
}

// Scan is Read that changes nothing, for the sake of the checksum. It covers the whole file, however long.
func Scan(ctx context.Context, x *collective.Context, path string, size int, a *Array, sum *Sum) error {
	f, _, err := openAs(path, a)
	if err == nil {
		defer f.Close()
		err = cannotRead(path, scan(ctx, x, f, size, sum))
	}
	return derive.AgreeNaming(ctx, x, err)
}

func scan(ctx context.Context, x *collective.Context, f *os.File, size int, sum *Sum) error {
	if actual, err := f.Seek(0, io.SeekEnd); err != nil || actual != int64(size) {
		return cmp.Or(err, fmt.Errorf("it has %d bytes, and was written with %d", actual, size))
	}
	share := spmd.Divide(size, x.Size(), x.Rank(), spmd.Block0)
	buffer := make([]byte, min(share.Len, MaxChunk))
	for offset, end := share.Start, share.Start+share.Len; offset < end; offset += len(buffer) {
		buffer = buffer[:min(len(buffer), end-offset)]
		if _, err := f.ReadAt(buffer, int64(offset)); err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		sum.add(buffer, offset)
	}
	return nil
}
