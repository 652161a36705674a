// Package npy is NumPy's file format: a header, and then an array's bytes. An archive is a zip of such files.
package npy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// A Type is how a value lies in a file or in memory: an item, or arrays of one. An item is a scalar or a record.
type Type struct {
	Size int   // of an item
	Axes []int // that arrays add

	code      string // of a scalar, such as "f8"; empty for a record
	bigEndian bool
	fields    []field
}

type field struct {
	name   string
	offset int
	Type
}

// Codes of scalars that need care.
const (
	boolCode = "b1"
	// NumPy has no bfloat16. It is stored as two opaque bytes, which cannot be taken for another number.
	bfloat16Code = "V2"
)

// maxDescr leaves room for the rest in a header of version 1.
const maxDescr = 60_000

// TypeOf says how t lies in memory, or why a file cannot hold it.
func TypeOf(t reflect.Type) (Type, error) {
	described, ok := typeOf(t)
	if !ok {
		return Type{}, fault.New(fault.ErrInvalid, "a file cannot hold %s, only numbers, bools, and arrays and structs of those", t)
	}
	descr := described.Descr()
	if len(descr) > maxDescr {
		return Type{}, fault.New(fault.ErrInvalid, "the fields of %.100s take %d bytes to describe, and the limit is %d", t, len(descr), maxDescr)
	}
	// What is written must be readable again.
	header, _ := parseLiteral("{'descr': " + quoted(descr) + "}").(dict)
	if _, ok := parseDescr(header["descr"]); !ok {
		return Type{}, fault.New(fault.ErrInvalid, "a file cannot hold %.100s: records are at most %d deep, and under 2 GiB each", t, maxDepth/2-1)
	}
	return described, nil
}

func typeOf(t reflect.Type) (described Type, ok bool) {
	for ; t.Kind() == reflect.Array; t = t.Elem() {
		described.Axes = append(described.Axes, t.Len())
	}
	described.Size = int(t.Size())
	if t.Kind() != reflect.Struct {
		described.code = codeOf(t)
		return described, described.code != ""
	}
	for f := range t.Fields() {
		inner, ok := typeOf(f.Type)
		switch {
		case f.Name == "_" && (ok || f.Type.Size() == 0): // padding
		case !ok:
			return Type{}, false
		default:
			described.fields = append(described.fields, field{f.Name, int(f.Offset), inner})
		}
	}
	return described, true
}

// codeOf is empty if t is neither a number nor a bool.
func codeOf(t reflect.Type) string {
	switch half, zero := datatype.HalfOf(t), reflect.Zero(t); {
	case half == datatype.BFloat16:
		return bfloat16Code
	case half == datatype.Float16 || zero.CanFloat():
		return fmt.Sprint("f", t.Size())
	case t.Kind() == reflect.Bool:
		return boolCode
	case zero.CanInt():
		return fmt.Sprint("i", t.Size())
	case zero.CanUint():
		return fmt.Sprint("u", t.Size())
	case zero.CanComplex():
		return fmt.Sprint("c", t.Size())
	}
	return ""
}

func (t Type) isRecord() bool { return t.code == "" }
func (t Type) isOpaque() bool { return strings.HasPrefix(t.code, "V") }

// isForeign reports whether a scalar is one that no Go type stands for.
func (t Type) isForeign() bool { return !t.isOpaque() && numbers[t.code].family == 0 }

// Items is how many a value has.
func (t Type) Items() int {
	n := 1
	for _, length := range t.Axes {
		n *= length
	}
	return n
}

// Packed is t without padding, whose bytes could be anything. Files are written so.
func (t Type) Packed() Type {
	if t.isRecord() {
		t.fields, t.Size = slices.Clone(t.fields), 0
		for i, f := range t.fields {
			t.fields[i] = field{f.name, t.Size, f.Packed()}
			t.Size += t.fields[i].Size * f.Items()
		}
	}
	return t
}

// HasBFloat16 reports whether any part of t is one.
func (t Type) HasBFloat16() bool {
	return t.code == bfloat16Code || slices.ContainsFunc(t.fields, field.HasBFloat16)
}

// Name is an item's: "float64", or "struct{ID int32; At [3]float64}". Checkpoints store it.
func (t Type) Name() string {
	switch {
	case t.code == bfloat16Code:
		return "bfloat16"
	case !t.isRecord():
		return cmp.Or(numbers[t.code].name, t.code)
	}
	var fields []string
	for _, f := range t.fields {
		fields = append(fields, f.name+" "+f.String())
	}
	return "struct{" + strings.Join(fields, "; ") + "}"
}

// String is Name with the axes: "[3]float64".
func (t Type) String() string {
	var axes strings.Builder
	for _, length := range t.Axes {
		fmt.Fprintf(&axes, "[%d]", length)
	}
	return axes.String() + t.Name()
}
