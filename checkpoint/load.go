package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/derive"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/fault"
)

var loadKind = collective.Declare(collective.Kind{Name: "checkpoint.Load"})

// ErrNoItem is the error of a [Load] that asks for an item that was not saved, as when a newer
// program adds one. It is a [comm.ErrMismatch] too.
var ErrNoItem = fault.ErrNoItem

// Load fills the items from the checkpoint in dir, whatever ranks and grids saved it.
// It may have other items too. Ghost cells are left alone.
//
// The error is [fs.ErrNotExist] if there is no checkpoint, and only then: a damaged one is never
// taken for none, nor is a link to nowhere, a folder that only some ranks see, or arrays whose
// manifest is gone. An item that is missing is [ErrNoItem], and one of another type or shape
// is [comm.ErrMismatch].
//
// Load checks every item, and so reads every file once, before it changes any. Should
// it fail after that, because a disk or a rank does, the error says that the items are spoiled.
func Load(ctx context.Context, c *comm.Comm, dir string, items ...Item) error {
	call := typed.Call{Kind: loadKind}
	return call.Run(ctx, c, func(x *collective.Context) error {
		variables, err := bindAll(x.Comm().Group(), dir, items)
		if err := array.AgreeOn(ctx, x, describe(dir, variables, false), err); err != nil {
			return err
		}
		l := &loader{x: x, dir: dir, variables: variables}
		if err := l.check(ctx); err != nil {
			return err
		}
		return reword(l.fill(ctx), "the items are spoiled, since loading had begun")
	})
}

// reword puts words before an error, if any. It stays agreed if it was.
func reword(err error, words string) error {
	if err == nil {
		return nil
	}
	if refusal, agreed := err.(collective.Refusal); agreed {
		return collective.Refusal{Err: notAbsence{fmt.Errorf("%s: %w", words, refusal.Err)}}
	}
	return fmt.Errorf("%s: %w", words, err)
}

// notAbsence hides fs.ErrNotExist, on which a program would start afresh and overwrite what is left.
type notAbsence struct{ error }

func (e notAbsence) Is(kind error) bool { return kind != fs.ErrNotExist && errors.Is(e.error, kind) }

type loader struct {
	x         *collective.Context
	dir       string
	variables []variable

	entries map[string]entry
	values  map[string]reflect.Value // decoded, and new lists of rows
}

// check changes none of the variables.
func (l *loader) check(ctx context.Context) error {
	f, err := store.OpenShared(ctx, l.x, filepath.Join(l.dir, manifestName))
	if errors.Is(err, fs.ErrNotExist) { // on every rank alike
		return l.explainAbsence(ctx)
	} else if err != nil {
		return err
	}
	defer f.Close()
	var own []byte
	err = array.OnFirst(ctx, l.x, func() (err error) {
		own, err = manifestText(f)
		return err
	})
	if err != nil {
		return err
	}
	text, err := array.Share(ctx, l.x, string(own))
	if err != nil {
		return err
	}
	if err := derive.AgreeNaming(ctx, l.x, l.match([]byte(text))); err != nil {
		return err
	}
	err = l.eachArray(ctx, func(v variable, path string, sum *store.Sum) error {
		return store.Scan(ctx, l.x, path, l.entries[v.name].Bytes, v.array, sum)
	})
	if err != nil {
		return err
	}
	return derive.AgreeNaming(ctx, l.x, l.allocate())
}

// allocate makes the lists of rows, once the files have been seen to hold that many. It is local.
func (l *loader) allocate() (err error) {
	for _, v := range l.variables {
		if v.rows != nil {
			if l.values[v.name], err = v.allocateRows(); err != nil {
				return fmt.Errorf("%s: %w", l.name(v), err)
			}
		}
	}
	return nil
}

// explainAbsence is the error for a folder with no manifest. It is fs.ErrNotExist unless some rank finds signs of a checkpoint.
func (l *loader) explainAbsence(ctx context.Context) error {
	own, err := listOwn(filepath.Clean(l.dir))
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = cmp.Or(checkLinks(filepath.Join(l.dir, manifestName)), own.checkUnsaved(l.dir))
	}
	if err := derive.AgreeNaming(ctx, l.x, err); err != nil {
		return err
	}
	return array.OnFirst(ctx, l.x, func() error { return fault.New(fs.ErrNotExist, "there is no checkpoint in %s", l.dir) })
}

// match finds each variable's entry, and decodes the values. It is local.
func (l *loader) match(manifest []byte) (err error) {
	if l.entries, err = decodeManifest(l.dir, manifest); err != nil {
		return err
	}
	l.values = map[string]reflect.Value{}
	for _, v := range l.variables {
		switch e, found := l.entries[v.name]; {
		case !found:
			names := slices.Sorted(maps.Keys(l.entries))
			return fault.New(ErrNoItem, "the checkpoint in %s has no item %q, but has %.400s", l.dir, v.name, fmt.Sprintf("%q", names))
		case e.holds() != v.needs():
			err = fault.New(fault.ErrMismatch, "it is %s, not %s", e.holds(), v.needs())
		case v.rows != nil:
			err = v.placeRows(l.x, e)
		case v.array == nil:
			l.values[v.name], err = decodeValue(v.pointer.Type().Elem(), e.Value, e.version)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", l.name(v), err)
		}
	}
	return nil
}

func (l *loader) name(v variable) string {
	return fmt.Sprintf("item %q of the checkpoint in %s", v.name, l.dir)
}

func (e entry) holds() string {
	switch {
	case e.Kind == valueKind:
		return "a value"
	case e.Kind == arrayKind:
		return array.Spell(e.Shape) + " × " + e.Type
	case e.Kind == rowsKind && len(e.Shape) > 0:
		return spellRows(e.Shape[1:], e.Type)
	}
	return fmt.Sprintf("of the kind %q", e.Kind)
}

// needs is what the variable's entry must hold.
func (v variable) needs() string {
	switch {
	case v.array == nil:
		return "a value"
	case v.rows != nil:
		return spellRows(v.array.Type.Axes, v.array.Type.Name())
	}
	return v.array.String()
}

func spellRows(axes []int, item string) string {
	if len(axes) > 0 {
		item = array.Spell(axes) + " × " + item
	}
	return "rows of " + item
}

// fill takes the checksums again, since it reads the files again.
func (l *loader) fill(ctx context.Context) error {
	err := l.eachArray(ctx, func(v variable, path string, sum *store.Sum) error {
		return store.ReadSummed(ctx, l.x, path, v.array, sum)
	})
	if err != nil {
		return err
	}
	for _, v := range l.variables {
		if v.pointer.IsValid() {
			v.pointer.Elem().Set(l.values[v.name])
		}
	}
	return nil
}

// eachArray has read go through each file, and compares the checksum with the manifest's.
func (l *loader) eachArray(ctx context.Context, read func(v variable, path string, sum *store.Sum) error) error {
	for _, v := range l.variables {
		if v.array == nil {
			continue
		}
		e := l.entries[v.name]
		path := filepath.Join(l.dir, e.File)
		var sum store.Sum
		if err := read(v, path, &sum); err != nil {
			return reword(err, l.name(v))
		}
		crc, err := sum.Total(ctx, l.x)
		if err != nil {
			return err
		}
		if spellSum(crc) != e.CRC32 { // on every rank alike
			return collective.Refusal{Err: fmt.Errorf("%s is damaged: %s has the checksum %s, and was written with %s", l.name(v), path, spellSum(crc), e.CRC32)}
		}
	}
	return nil
}
