package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/shmcomm/shmcomm/internal/array/npy"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Write fills an empty file that rank 0 has made, and syncs it. Name is for errors.
func Write(ctx context.Context, x *collective.Context, path, name string, a *Array) (*Written, error) {
	stored, packing := a.Type.Packed(), a.packing()
	c, header := newChunks(x, a, form{itemSize: stored.Size}), npy.Encode(stored.Descr(), a.Shape())
	defer c.release()
	return fill(ctx, x, path, name, len(header)+volume(a.Shape())*stored.Size, func(out *output) error {
		if x.Rank() == 0 {
			out.put(ctx, header, 0)
		}
		for round := range c.rounds {
			// This also keeps a rank from sending chunk after chunk to one that is still writing.
			if err := out.agree(ctx, x); err != nil {
				return err
			}
			var chunk []byte
			t, writes := c.tile(x.Rank(), round)
			if writes {
				chunk = c.bufferBeside(nil)[:volume(t.size)*a.Type.Size]
			}
			if err := c.move(ctx, c.fileSide(round), chunk, a.Side, a.Data); err != nil {
				return err
			}
			if writes {
				for first, items := range c.tiles.runs(t) { // only one, in C order
					out.put(ctx, c.convert(packing, chunk, items), len(header)+first*stored.Size)
				}
			}
		}
		return nil
	})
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
