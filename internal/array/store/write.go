package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/npy"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Write fills an empty file that rank 0 has made, and syncs it. Name is for errors.
func Write(ctx context.Context, x *collective.Context, path, name string, a *Array) (*Written, error) {
	var sum Sum
	if err := write(ctx, x, path, name, a, &sum); err != nil {
		return nil, err
	}
	parts, err := allgather(ctx, x, sum)
	return &Written{path, name, parts}, err
}

func write(ctx context.Context, x *collective.Context, path, name string, a *Array, sum *Sum) error {
	c, header := newChunks(x, a), npy.Encode(a.Type.Descr, a.Shape())
	defer releaseBuffer(c.buffer)
	// The file gets its size before any rank opens it. Linux's NFS client writes the whole of a
	// page that it takes to be past the end, with zeros where another host's bytes belong.
	size := int64(len(header) + c.whole.Bytes())
	if err := array.OnFirst(ctx, x, func() error { return CannotWrite(name, os.Truncate(path, size)) }); err != nil {
		return err
	}
	if err := CheckShared(ctx, x, path, name); err != nil {
		return err
	}
	var f *os.File
	var failure error
	if c.buffer != nil || x.Rank() == 0 {
		f, failure = os.OpenFile(path, os.O_WRONLY, 0)
		if failure == nil {
			defer f.Close()
		}
	}
	put := func(data []byte, offset int) {
		if failure = cmp.Or(failure, ctx.Err()); failure == nil && len(data) > 0 {
			_, failure = f.WriteAt(data, int64(offset))
			sys.StartWriteback(f, int64(offset), int64(len(data)))
			sum.add(data, offset)
		}
	}
	if x.Rank() == 0 {
		put(header, 0)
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
		put(chunk, len(header)+offset)
	}
	if f != nil && failure == nil {
		failure = cmp.Or(f.Sync(), f.Close())
	}
	return derive.AgreeNaming(ctx, x, CannotWrite(name, failure))
}

// Written is a file that every rank has written its range of, and closed.
type Written struct {
	path, name string
	parts      []Sum // by rank
}

// Total returns the file's checksum and size.
func (w *Written) Total() (crc uint32, size int) { return total(w.parts) }

var errOverwritten = errors.New("what another host wrote there does not read back: " +
	"the file system must let several hosts write one file, which mounts of object stores do not")

// ReadBack has each rank's range checked by a rank of another host, if there is one. Some file
// systems keep only the copy of the last host to close a file, and report no error to the rest.
func (w *Written) ReadBack(ctx context.Context, x *collective.Context) error {
	t := x.Comm().Topology()
	if t.Hosts == 1 {
		return nil
	}
	// This host's ranks share out the ranges of the next host's.
	var parts []Sum
	readers := t.On(t.Host)
	for i, writer := range t.On((t.Host + 1) % t.Hosts) {
		if readers[i%len(readers)] == x.Rank() && w.parts[writer].end > 0 {
			parts = append(parts, w.parts[writer])
		}
	}
	return derive.AgreeNaming(ctx, x, CannotWrite(w.name, w.check(ctx, parts)))
}

func (w *Written) check(ctx context.Context, parts []Sum) error {
	if len(parts) == 0 {
		return nil
	}
	f, err := os.Open(w.path)
	if err != nil {
		return err
	}
	defer f.Close()
	sys.DropCache(f) // this host may have pages from before the others wrote their parts of them
	for _, want := range parts {
		var got Sum
		if err := got.read(ctx, f, want.start, want.end); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if got != want {
			return fmt.Errorf("%s: %w", w.path, errOverwritten)
		}
	}
	return nil
}

// CannotWrite names what an error, if any, has kept from being written.
func CannotWrite(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", name, err)
}
