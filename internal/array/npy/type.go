// Package npy is NumPy's file format: a header, and then an array's bytes.
package npy

import (
	"fmt"
	"reflect"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// A Type is a Go type as a file holds it: a scalar, or arrays of one.
type Type struct {
	Name  string // of the scalar, as NumPy has it: "float64"
	Descr string // the same, as a header has it: "<f8"
	Axes  []int  // that arrays add
}

// Names of scalars that need care.
const (
	Bool = "bool"
	// BFloat16 is unknown to NumPy. It is stored as two opaque bytes, which cannot be taken for another number.
	BFloat16 = "bfloat16"
)

// TypeOf says how t is stored, or why it cannot be.
func TypeOf(t reflect.Type) (Type, error) {
	var axes []int
	scalar := t
	for ; scalar.Kind() == reflect.Array; scalar = scalar.Elem() {
		axes = append(axes, scalar.Len())
	}
	sized := func(family string) Type {
		order := '<'
		if scalar.Size() == 1 {
			order = '|'
		}
		return Type{fmt.Sprint(family, scalar.Bits()), fmt.Sprintf("%c%c%d", order, family[0], scalar.Size()), axes}
	}
	switch half, zero := datatype.HalfOf(scalar), reflect.Zero(scalar); {
	case half == datatype.Float16:
		return sized("float"), nil
	case half == datatype.BFloat16:
		return Type{BFloat16, "|V2", axes}, nil
	case scalar.Kind() == reflect.Bool:
		return Type{Bool, "|b1", axes}, nil
	case zero.CanInt():
		return sized("int"), nil
	case zero.CanUint():
		return sized("uint"), nil
	case zero.CanFloat():
		return sized("float"), nil
	case zero.CanComplex():
		return sized("complex"), nil
	}
	return Type{}, fault.New(fault.ErrInvalid, "a file cannot hold %s, only numbers, bools and arrays of those, such as [3]float64", t)
}
