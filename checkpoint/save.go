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
// The new files keep the permissions of those that they replace. Save then removes those, and the
// files of saves that failed, but never one that it did not write.
//
// It refuses a folder that the ranks do not share, that another Save is writing, whose
// manifest.json is another program's or a newer release's, or whose arrays have lost theirs.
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
	draft, err := array.Share(ctx, x, f.draft)
	if err != nil {
		return err
	}
	if err := store.CheckShared(ctx, x, f.in(draft), whole); err != nil {
		return err
	}
	entries := make([]entry, len(variables))
	var files []*store.Written
	for i, v := range variables {
		entries[i] = entry{Name: v.name, Kind: valueKind, Value: v.encoded}
		if v.array != nil {
			file, err := saveArray(ctx, x, f, v, &entries[i])
			if err != nil {
				return err
			}
			files = append(files, file)
		}
	}
	for _, file := range files {
		if err := file.ReadBack(ctx, x); err != nil {
			return err
		}
	}
	return array.OnFirst(ctx, x, func() error {
		defer f.close() // before any rank returns
		return store.CannotWrite(whole, f.commit(entries))
	})
}

// saveArray writes a new file, and completes its entry.
func saveArray(ctx context.Context, x *collective.Context, f *folder, v variable, e *entry) (_ *store.Written, err error) {
	if e.Kind = arrayKind; v.rows != nil {
		e.Kind = rowsKind
		if e.Counts, err = v.countRows(ctx, x); err != nil {
			return nil, err
		}
	}
	a, what := v.array, fmt.Sprintf("item %q", e.Name)
	err = array.OnFirst(ctx, x, func() (err error) {
		e.File, err = f.create(e.Name)
		return store.CannotWrite(what, err)
	})
	if err != nil {
		return nil, err
	}
	if e.File, err = array.Share(ctx, x, e.File); err != nil {
		return nil, err
	}
	file, err := store.Write(ctx, x, f.in(e.File), what, a)
	if err != nil {
		return nil, err
	}
	crc, size := file.Total()
	e.Type, e.Shape, e.Bytes, e.CRC32 = a.Type.Name(), a.Shape(), size, spellSum(crc)
	return file, nil
}
