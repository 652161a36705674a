package checkpoint

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shmcomm/shmcomm/grid"
	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/npy"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// An Item is a variable of the program, and its name in a checkpoint. It refers to the
// field, the elements, the list or the value, and holds no copy, so one Item serves any number of calls.
//
// A name is any UTF-8 text of 1 to 1,024 bytes. Names are compared byte for byte.
type Item struct {
	name string
	// bind gives the variable as it is now, for a call on a group.
	bind func(*collective.Group) (variable, error)
}

const maxName = 1024

var errNilPointer = typed.Invalid("the pointer is nil")

// A variable is an Item during one call. It is an array, rows or a value.
type variable struct {
	name string

	array  *store.Array  // of rows too, which are divided later
	layout *array.Layout // of a field
	rows   *list

	pointer reflect.Value // to the value, or to the list of rows
	encoded []byte        // the value, when saving
}

// Field is the item for a field's cells, without its ghosts. Its grid must be over the same
// ranks as the call's communicator. T is any type that [grid.Field.WriteFile] takes, or a bfloat16.
func Field[T any](name string, f *grid.Field[T]) Item {
	return Item{name, func(g *collective.Group) (variable, error) {
		if f == nil || array.Reveal(f) == nil {
			return variable{}, array.ErrUnmade
		}
		part := array.Reveal(f)
		if !part.Group.SameMembers(g) {
			return variable{}, typed.Invalid("its grid is not over the ranks of %s, in their order", g.Name())
		}
		stored, err := npy.TypeOf(part.Element.Type)
		a := &store.Array{Cells: part.Layout.Shape, Type: stored, Side: part.Side(), Data: sys.Bytes(f.Data)}
		return variable{array: a, layout: part.Layout}, cmp.Or(err, part.Check(len(f.Data)))
	}}
}

// Slice is the item for elements that are the same on every rank, such as weights; Save
// checks that they are. Load needs a slice of the length that was saved. T is as for [Field].
func Slice[T any](name string, s []T) Item {
	return Item{name, func(g *collective.Group) (variable, error) {
		stored, err := npy.TypeOf(reflect.TypeFor[T]())
		if err != nil {
			return variable{}, err
		}
		// Each rank gives a share to the file, as if it owned that.
		a := &store.Array{Type: stored, Data: sys.Bytes(s), Replicated: true}
		divide(a, evenCounts(len(s), g.Size()), g.Rank())
		return variable{array: a}, nil
	}}
}

// Value is the item for a small value that is the same on every rank; Save checks that it is.
// It is stored as by encoding/json, whose tags and methods apply. It may also hold infinities, NaNs,
// complex numbers, and structs that have MarshalBinary and UnmarshalBinary, such as rand.PCG.
//
// Save decodes what it has encoded, and refuses a value that does not come back equal. Fields
// that are tagged `json:"-"` do not count, and a number in an any may come back as an equal
// float64. Load replaces all of *v, and refuses a T that cannot hold all that was saved.
func Value[T any](name string, v *T) Item {
	return Item{name, func(*collective.Group) (variable, error) {
		if v == nil {
			return variable{}, errNilPointer
		}
		return variable{pointer: reflect.ValueOf(v)}, nil
	}}
}

// bindAll returns the variables in order of name.
func bindAll(g *collective.Group, dir string, items []Item) ([]variable, error) {
	if dir == "" {
		return nil, typed.Invalid("the folder's name is empty")
	}
	var variables []variable
	for _, item := range slices.SortedFunc(slices.Values(items), func(a, b Item) int { return strings.Compare(a.name, b.name) }) {
		switch {
		case item.bind == nil:
			return nil, typed.Invalid("an item is not from Field, Slice, Rows or Value")
		case item.name == "" || len(item.name) > maxName || !utf8.ValidString(item.name):
			return nil, typed.Invalid("the name %.100q is not UTF-8 text of 1 to %d bytes", item.name, maxName)
		case len(variables) > 0 && variables[len(variables)-1].name == item.name:
			return nil, typed.Invalid("two items are named %q", item.name)
		}
		v, err := item.bind(g)
		if err != nil {
			return nil, itemError(item.name, err)
		}
		v.name = item.name
		variables = append(variables, v)
	}
	return variables, nil
}

func itemError(name string, err error) error { return fmt.Errorf("item %q: %w", name, err) }

// describe puts in words what all ranks must agree on, a line for each thing.
// When saving, that includes the contents of all but fields and rows.
func describe(dir string, variables []variable, saving bool) string {
	var text strings.Builder
	fmt.Fprintf(&text, "the folder %q", dir)
	for _, v := range variables {
		fmt.Fprintf(&text, "\nitem %q, ", v.name)
		switch {
		case v.layout != nil:
			fmt.Fprintf(&text, "a field of %s, with %s", v.array.Type, v.layout)
		case v.rows != nil:
			text.WriteString(v.needs())
		case saving:
			fmt.Fprintf(&text, "%s whose contents have the checksum %s", v.replicated(), spellSum(v.checksum()))
		default:
			text.WriteString(v.replicated())
		}
	}
	return text.String()
}

// replicated describes a slice or a value.
func (v variable) replicated() string {
	if v.array == nil {
		return "a value"
	}
	return "a slice of " + v.array.String()
}

func (v variable) checksum() uint32 {
	if v.array == nil {
		return crc32.ChecksumIEEE(v.encoded)
	}
	return v.array.Checksum()
}
