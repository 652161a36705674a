package store

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
)

// Read fills a from a file, or from an archive's member. It changes nothing unless
// every rank finds the same file, with the right header and length.
func Read(ctx context.Context, x *collective.Context, path string, a *Array) error {
	name, member := splitMember(path)
	f, err := OpenShared(ctx, x, name)
	if err != nil {
		return err
	}
	defer f.Close()
	s, err := openSource(f.File, member, a)
	if err := derive.AgreeNaming(ctx, x, err); err != nil {
		return err
	}
	var sum *Sum
	want, summed := s.Checksum()
	if summed {
		sum = new(Sum)
	}
	if err := s.read(ctx, x, a, sum); err != nil {
		return err
	}
	failure := f.checkUnchanged()
	if summed {
		crc, err := sum.Total(ctx, x)
		if err != nil {
			return err
		}
		if failure == nil && crc != want {
			failure = cannotRead(path, fmt.Errorf("the archive is damaged: the array has the checksum %08x, and was written with %08x", crc, want))
		}
	}
	return derive.AgreeNaming(ctx, x, failure)
}

// ReadSummed is Read for a file whose checksum is known, which shows
// whether all ranks read the same. Sum gets this rank's part of it.
func ReadSummed(ctx context.Context, x *collective.Context, path string, a *Array, sum *Sum) error {
	var s source
	f, err := OpenRegular(path)
	if err == nil {
		defer f.Close()
		s, err = openSource(f, "", a)
	}
	if err := derive.AgreeNaming(ctx, x, err); err != nil {
		return err
	}
	return s.read(ctx, x, a, sum)
}

func (s source) read(ctx context.Context, x *collective.Context, a *Array, sum *Sum) error {
	if err := array.AgreeOn(ctx, x, s.String(), nil); err != nil {
		return err
	}
	if x.Rank() == 0 {
		sum.add(s.Raw, 0)
	}
	c, dst := newChunks(x, a, s.form()), a.Side
	defer c.release()
	if a.Replicated {
		dst.Block = func(int) array.Box { return a.Side.Memory }
	}
	for round := range c.rounds {
		var chunk []byte
		err := ctx.Err()
		if t, reads := c.tile(x.Rank(), round); reads && err == nil {
			chunk, err = s.readChunk(c, t, sum)
		}
		if err := derive.AgreeNaming(ctx, x, cannotRead(s.path, err)); err != nil {
			return err
		}
		if err := c.move(ctx, c.memorySide(dst), a.Data, c.fileSide(round), chunk); err != nil {
			return err
		}
	}
	return nil
}

// readChunk returns a tile as memory has it.
func (s source) readChunk(c *chunks, t tile, sum *Sum) ([]byte, error) {
	chunk := c.bufferBeside(nil)[:0]
	for first, items := range c.tiles.runs(t) {
		run, offset := chunk[len(chunk):][:items*s.Type.Size], len(s.Raw)+first*s.Type.Size
		if _, err := s.ReadAt(run, int64(offset)); err != nil && len(run) > 0 {
			return nil, err
		}
		sum.add(run, offset)
		chunk = chunk[:len(chunk)+len(run)]
	}
	chunk = c.convert(s.conversion, chunk, volume(t.size))
	if !s.Fortran {
		return chunk, nil
	}
	turned := c.bufferBeside(chunk)[:len(chunk)]
	array.FromFortran(turned, chunk, t.size, c.a.Type.Size)
	return turned, nil
}

// Scan is ReadSummed that changes nothing. It covers the whole file, which must have that size.
func Scan(ctx context.Context, x *collective.Context, path string, size int, a *Array, sum *Sum) error {
	return derive.AgreeNaming(ctx, x, scan(ctx, x, path, size, a, sum))
}

func scan(ctx context.Context, x *collective.Context, path string, size int, a *Array, sum *Sum) error {
	f, err := OpenRegular(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := openSource(f, "", a); err != nil {
		return err
	}
	if actual, err := f.Seek(0, io.SeekEnd); err != nil || actual != int64(size) {
		return cannotRead(path, cmp.Or(err, fmt.Errorf("it has %d bytes, and was written with %d", actual, size)))
	}
	share := array.Block0(size, x.Size(), x.Rank())
	return cannotRead(path, sum.read(ctx, f, share.Start, share.Start+share.Len))
}
