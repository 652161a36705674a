package checkpoint

import (
	"context"
	"fmt"
	"reflect"

	"github.com/shmcomm/shmcomm/internal/array"
	"github.com/shmcomm/shmcomm/internal/array/npy"
	"github.com/shmcomm/shmcomm/internal/array/store"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/levels"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Rows is the item for each rank's own list, of any length, such as its particles. Load sets *rows
// to a new slice. On as many ranks as saved it, each gets its own back. On any other number,
// the lists are joined in rank order, and divided as by spmd.Block0.
//
// T is as for [Field]: free of pointers, though unexported fields and padding are fine. The names and
// types of its fields are stored, and any difference is [comm.ErrMismatch]. NumPy opens the file.
func Rows[T any](name string, rows *[]T) Item {
	return Item{name, func(*collective.Group) (variable, error) {
		if rows == nil {
			return variable{}, errNilPointer
		}
		stored, err := npy.TypeOf(reflect.TypeFor[T]())
		if err != nil {
			return variable{}, err
		}
		own := &list{length: len(*rows), remake: func(length int) ([]byte, reflect.Value) {
			made := make([]T, length)
			return sys.Bytes(made), reflect.ValueOf(made)
		}}
		return variable{array: &store.Array{Type: stored, Data: sys.Bytes(*rows)}, rows: own, pointer: reflect.ValueOf(rows)}, nil
	}}
}

// A list is one rank's rows, without their type.
type list struct {
	length int
	// remake returns a new slice, and its memory.
	remake func(length int) ([]byte, reflect.Value)
}

// divide makes a an array of one axis, of which each rank in turn has that many elements.
func divide(a *store.Array, counts []int, rank int) {
	starts := make([]int, len(counts)+1)
	for i, count := range counts {
		starts[i+1] = starts[i] + count
	}
	element := a.Type.Size * a.Type.Items()
	a.Cells = []int{starts[len(counts)]}
	a.Side.Block = func(rank int) array.Box {
		b := array.Whole(counts[rank:][:1], element)
		b.Start[0] = starts[rank]
		return b
	}
	if a.Side.Memory = a.Side.Block(rank); a.Replicated {
		a.Side.Memory = array.Whole(a.Cells, element)
	}
}

func evenCounts(length, ranks int) []int {
	counts := make([]int, ranks)
	for rank := range counts {
		counts[rank] = array.Block0(length, ranks, rank).Len
	}
	return counts
}

// countRows returns the length of every rank's list, and divides the array so.
func (v variable) countRows(ctx context.Context, x *collective.Context) ([]int, error) {
	counts := make([]int, x.Size())
	if err := levels.Allgather(ctx, x, sys.Bytes(counts), sys.BytesOf(&v.rows.length)); err != nil {
		return nil, err
	}
	divide(v.array, counts, x.Rank())
	return counts, nil
}

// placeRows divides the array among the ranks that load an entry.
func (v variable) placeRows(x *collective.Context, e entry) error {
	left := e.Shape[0]
	for _, count := range e.Counts {
		if left -= count; count < 0 || left < 0 {
			left = -1
			break
		}
	}
	if left != 0 {
		return fmt.Errorf("it %w: its counts do not add up to its %d rows", errDamaged, e.Shape[0])
	}
	counts := e.Counts
	if len(counts) != x.Size() {
		counts = evenCounts(e.Shape[0], x.Size())
	}
	divide(v.array, counts, x.Rank())
	v.rows.length = counts[x.Rank()]
	return nil
}

// allocateRows gives the array new memory, and returns that as a slice. The old list stays as it is.
func (v variable) allocateRows() (made reflect.Value, err error) {
	if err := sys.CheckMemory(int64(v.array.Side.Memory.Bytes())); err != nil {
		return made, typed.Invalid("cannot allocate %d rows: %v", v.rows.length, err)
	}
	v.array.Data, made = v.rows.remake(v.rows.length)
	return made, nil
}
