package grid

import (
	"cmp"
	"context"
	"fmt"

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
// All ranks write at once, so a folder that they do not share is an error. A file of that name
// is replaced whole or not at all, and keeps its permissions. The new one is on disk when the call returns.
//
// T is a number, a bool, or a 16-bit integer type whose method Float32() float32 shows it
// to be an IEEE half float. It may also be an array of those, which adds axes to the file,
// or a struct of all those, which makes it a record array with the same names and no padding.
func (f *Field[T]) WriteFile(ctx context.Context, path string) error {
	return f.contents().withFile(ctx, writeKind, path, func(x *collective.Context, a *store.Array) error {
		return store.Replace(ctx, x, path, a)
	})
}

// ReadFile fills the field from a .npy file, and leaves its ghosts alone. The path may also be a .npz
// archive of one array, or name one in an archive, as "a.npz/name" does.
//
// The array may be in Fortran order, of either byte order, and of any type whose every value
// T holds exactly: float32 or int32 for a float64, but not int64. A struct takes records with
// the same names of fields. Another shape or type is [comm.ErrMismatch]. That, a file that is
// too short, or one that is not the same on all ranks, changes nothing. After a later error,
// such as an archive's wrong checksum, the field may be partly or wrongly filled.
func (f *Field[T]) ReadFile(ctx context.Context, path string) error {
	return f.contents().withFile(ctx, readKind, path, func(x *collective.Context, a *store.Array) error {
		return store.Read(ctx, x, path, a)
	})
}

// FileShape returns the shape of the array that [Field.ReadFile] would find. It involves no other rank.
func FileShape(path string) ([]int, error) {
	shape, err := store.Shape(path)
	if err != nil {
		return nil, fmt.Errorf("grid.FileShape: %w", err)
	}
	return shape, nil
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
		} else if stored.HasBFloat16() {
			err = typed.Invalid("%s holds bfloat16, which NumPy does not have: widen it to float32, or use package checkpoint", f.part.Element.Type)
		}
		a := &store.Array{Cells: f.part.Layout.Shape, Type: stored, Side: f.part.Side(), Data: f.data}
		if err := array.AgreeOn(ctx, x, fmt.Sprintf("%q for %s", path, a), cmp.Or(err, f.part.Check(f.elements))); err != nil {
			return err
		}
		return body(x, a)
	})
}
