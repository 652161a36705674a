package store

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/npy"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
)

// Shape returns that of the array in a .npy file. It is local.
func Shape(path string) ([]int, error) {
	f, err := OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	header, err := npy.ReadHeader(f)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	return header.Shape, nil
}

func cannotRead(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// readHeader fails unless the file holds all of an array like a. It is local.
func readHeader(f *os.File, a *Array) (*npy.Header, error) {
	header, err := npy.ReadHeader(f)
	if err != nil {
		return nil, cannotRead(f.Name(), err)
	}
	whole := array.Whole(a.Part.Layout.Shape, a.Part.Element.Size)
	size, err := f.Seek(0, io.SeekEnd)
	err = cmp.Or(err, header.Check(a.Type, a.Shape()))
	if need := int64(len(header.Raw) + whole.Bytes()); err == nil && size < need {
		err = fmt.Errorf("it is too short: it has %d bytes, and its shape needs %d", size, need)
	}
	return header, cannotRead(f.Name(), err)
}

// Read fills a from a file. It changes nothing unless every rank
// finds the same file, with the right header and length.
func Read(ctx context.Context, x *collective.Context, path string, a *Array) error {
	f, err := OpenShared(ctx, x, path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := read(ctx, x, f.File, a, nil); err != nil {
		return err
	}
	return derive.AgreeNaming(ctx, x, f.checkUnchanged())
}

// ReadSummed is Read for a file whose checksum is known, which shows
// whether all ranks read the same. Sum gets this rank's part of it.
func ReadSummed(ctx context.Context, x *collective.Context, path string, a *Array, sum *Sum) error {
	f, err := OpenRegular(path)
	if err == nil {
		defer f.Close()
	}
	if err := derive.AgreeNaming(ctx, x, err); err != nil {
		return err
	}
	return read(ctx, x, f, a, sum)
}

func read(ctx context.Context, x *collective.Context, f *os.File, a *Array, sum *Sum) error {
	header, err := readHeader(f, a)
	if err := derive.AgreeNaming(ctx, x, err); err != nil {
		return err
	}
	if x.Rank() == 0 {
		sum.add(header.Raw, 0)
	}
	c, dst := newChunks(x, a), a.Part.Side()
	defer releaseBuffer(c.buffer)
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
		if err := derive.AgreeNaming(ctx, x, cannotRead(f.Name(), err)); err != nil {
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
	if _, err := readHeader(f, a); err != nil {
		return err
	}
	if actual, err := f.Seek(0, io.SeekEnd); err != nil || actual != int64(size) {
		return cannotRead(path, cmp.Or(err, fmt.Errorf("it has %d bytes, and was written with %d", actual, size)))
	}
	share := array.Block0(size, x.Size(), x.Rank())
	return cannotRead(path, sum.read(ctx, f, share.Start, share.Start+share.Len))
}
