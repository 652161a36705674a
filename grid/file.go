package grid

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/npy"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
)

var (
	writeKind = collective.Declare(collective.Kind{Name: "grid.WriteFile"})
	readKind  = collective.Declare(collective.Kind{Name: "grid.ReadFile"})
)

// WriteFile writes the whole field, without ghosts, as one file that numpy.load opens.
// All ranks write at once, so all must see its folder. A file of that name is replaced
// whole or not at all, and the new one is on disk when the call returns.
//
// T is a number, a bool, or a 16-bit integer type whose method Float32() float32 shows it
// to be an IEEE half float. It may also be an array of those, which adds axes to the file.
func (f *Field[T]) WriteFile(ctx context.Context, path string) error {
	return f.contents().withFile(ctx, writeKind, path, func(x *collective.Context, a *store.Array) error {
		return writeFile(ctx, x, path, a)
	})
}

// ReadFile fills the field from a .npy file, and leaves its ghosts alone. A file of
// another shape, type, byte order or order of axes is [comm.ErrMismatch]. That, or a
// file that is too short, changes nothing. After a later error the field may be partly filled.
func (f *Field[T]) ReadFile(ctx context.Context, path string) error {
	return f.contents().withFile(ctx, readKind, path, func(x *collective.Context, a *store.Array) error {
		return store.Read(ctx, x, path, a, nil)
	})
}

// FileShape returns the shape of the array in a .npy file. It involves no other rank.
func FileShape(path string) ([]int, error) {
	f, header, err := store.Open(path)
	if err != nil {
		return nil, fmt.Errorf("grid.FileShape: %w", err)
	}
	defer f.Close()
	return header.Shape, nil
}

// withFile runs body as a collective, once all ranks agree on its arguments.
func (f contents) withFile(ctx context.Context, kind *collective.Kind, path string, body func(*collective.Context, *store.Array) error) error {
	if f.field == nil {
		return unmade(kind)
	}
	call := typed.Call{Kind: kind}
	return call.Run(ctx, f.grid.comm, func(x *collective.Context) error {
		stored, err := npy.TypeOf(f.part.Element.Type)
		if path == "" {
			err = typed.Invalid("the path is empty")
		} else if stored.Name == npy.BFloat16 {
			err = typed.Invalid("%s holds bfloat16, which NumPy does not have: widen it to float32, or use package checkpoint", f.part.Element.Type)
		}
		a := &store.Array{Part: f.part, Type: stored, Data: f.data}
		if err := array.AgreeOn(ctx, x, fmt.Sprintf("%q for %s", path, a), cmp.Or(err, f.part.Check(f.elements))); err != nil {
			return err
		}
		return body(x, a)
	})
}

func writeFile(ctx context.Context, x *collective.Context, path string, a *store.Array) error {
	var d draft
	defer d.discard()
	if err := array.OnFirst(ctx, x, func() error { return store.CannotWrite(path, d.create(path)) }); err != nil {
		return err
	}
	partial, err := array.Share(ctx, x, d.path)
	if err != nil {
		return err
	}
	if err := store.Write(ctx, x, partial, path, a, nil); err != nil {
		return err
	}
	return array.OnFirst(ctx, x, func() error { return store.CannotWrite(path, d.commit()) })
}

// A draft is a new file beside the one that it will replace. Only rank 0 has one.
type draft struct{ path, target string }

// create follows a symbolic link, as writing in place would.
func (d *draft) create(target string) error {
	target, err := followLinks(target)
	if err != nil {
		return err
	}
	if err := store.CheckRegular(target); err != nil {
		return err
	}
	folder, _ := filepath.Split(target)
	f, err := store.Create(folder + ".shmcomm-" + rand.Text() + ".partial")
	if err != nil {
		return err
	}
	d.path, d.target = f.Name(), target
	return f.Close()
}

// followLinks returns where path leads, even if nothing is there yet.
func followLinks(path string) (string, error) {
	const maxLinks = 40 // as on Linux
	for range maxLinks + 1 {
		next, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if !filepath.IsAbs(next) {
			folder, _ := filepath.Split(path)
			next = folder + next // Join would cancel a ".." against a folder that is a link
		}
		path = next
	}
	return "", syscall.ELOOP
}

// commit keeps the permissions of the file that it replaces.
func (d *draft) commit() error {
	if old, err := os.Stat(d.target); err == nil {
		_ = os.Chmod(d.path, old.Mode().Perm()) // some file systems have none
	}
	if err := os.Rename(d.path, d.target); err != nil {
		return err
	}
	d.path = ""
	folder, _ := filepath.Split(d.target)
	return store.SyncFolder(cmp.Or(folder, "."))
}

func (d *draft) discard() {
	if d.path != "" {
		_ = os.Remove(d.path) // the error that led here matters more
	}
}
