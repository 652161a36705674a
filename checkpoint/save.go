package checkpoint

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
)

var saveKind = collective.Declare(collective.Kind{Name: "checkpoint.Save"})

// Save makes the items the checkpoint in dir, which it creates if need be. It replaces the
// last one whole or not at all, whenever the job dies, and the new one is on disk when it
// returns. Meanwhile the disk must have room for both.
//
// It then removes the last one's files, and those of saves that failed, but never a file that
// it did not write. It refuses a folder whose manifest.json is another program's or a newer release's.
func Save(ctx context.Context, c *comm.Comm, dir string, items ...Item) error {
	call := typed.Call{Kind: saveKind}
	return call.Run(ctx, c, func(x *collective.Context) error {
		variables, err := bindAll(x.Comm().Group(), dir, items)
		if err == nil {
			err = encodeValues(variables)
		}
		if err := array.AgreeOn(ctx, x, describe(dir, variables, true), err); err != nil {
			return err
		}
		return save(ctx, x, filepath.Clean(dir), variables)
	})
}

func encodeValues(variables []variable) (err error) {
	for i := range variables {
		if v := &variables[i]; v.array == nil {
			if v.encoded, err = encodeValue(v.pointer); err != nil {
				return itemError(v.name, err)
			}
		}
	}
	return nil
}

func save(ctx context.Context, x *collective.Context, dir string, variables []variable) error {
	f := &folder{path: dir}
	defer f.close()
	whole := "the checkpoint in " + dir
	if err := array.OnFirst(ctx, x, func() error { return store.CannotWrite(whole, f.open()) }); err != nil {
		return err
	}
	entries := make([]entry, len(variables))
	for i, v := range variables {
		entries[i] = entry{Name: v.name, Value: v.encoded}
		if v.array != nil {
			if err := saveArray(ctx, x, f, v.array, &entries[i]); err != nil {
				return err
			}
		}
	}
	return array.OnFirst(ctx, x, func() error {
		defer f.close() // before any rank returns
		return store.CannotWrite(whole, f.commit(entries))
	})
}

// saveArray writes a new file, and completes its entry.
func saveArray(ctx context.Context, x *collective.Context, f *folder, a *store.Array, e *entry) error {
	what := fmt.Sprintf("item %q", e.Name)
	err := array.OnFirst(ctx, x, func() (err error) {
		e.File, err = f.create(e.Name)
		return store.CannotWrite(what, err)
	})
	if err != nil {
		return err
	}
	if e.File, err = array.Share(ctx, x, e.File); err != nil {
		return err
	}
	var sum store.Sum
	if err := store.Write(ctx, x, filepath.Join(f.path, e.File), what, a, &sum); err != nil {
		return err
	}
	crc, size, err := sum.Total(ctx, x)
	e.Type, e.Shape, e.Bytes, e.CRC32 = a.Type.Name, a.Shape(), size, spellSum(crc)
	return err
}
