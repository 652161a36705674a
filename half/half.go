// Package half has the two 16-bit floats that machine learning uses.
//
// They are for storing and sending: convert to float32 to compute. Go's own
// operators see only the integers beneath. In package coll, Sum, SumInOrder, Prod,
// Min, Max, MinLoc and MaxLoc treat them as floats, and coll.Op says how results are rounded.
package half

import (
	"fmt"
	"strconv"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Float16 is IEEE 754 binary16: 11 significant bits, and finite up to 65504.
type Float16 uint16

// BFloat16 is the upper half of a float32: its range, with 8 significant bits.
type BFloat16 uint16

// ToFloat16 rounds to nearest, ties to even. From 65520 on that is infinity.
func ToFloat16(x float32) Float16 { return Float16(kernel.NarrowFloat16(x)) }

// ToBFloat16 rounds to nearest, ties to even.
func ToBFloat16(x float32) BFloat16 { return BFloat16(kernel.NarrowBFloat16(x)) }

// Float32 is exact.
func (h Float16) Float32() float32 { return kernel.WidenFloat16(uint16(h)) }

// Float32 is exact.
func (h BFloat16) Float32() float32 { return kernel.WidenBFloat16(uint16(h)) }

// String prints h as fmt does its float32.
func (h Float16) String() string { return format(h.Float32()) }

// String prints h as fmt does its float32.
func (h BFloat16) String() string { return format(h.Float32()) }

func format(x float32) string { return strconv.FormatFloat(float64(x), 'g', -1, 32) }

// Narrow rounds each of src into dst, to nearest, ties to even. It panics if their lengths differ.
func Narrow[T Float16 | BFloat16](dst []T, src []float32) {
	checkLengths("Narrow", len(dst), len(src))
	kernel.Narrow(formatOf[T](), sys.Bytes(dst), sys.Bytes(src))
}

// Widen converts each of src into dst, exactly. It panics if their lengths differ.
func Widen[T Float16 | BFloat16](dst []float32, src []T) {
	checkLengths("Widen", len(dst), len(src))
	kernel.Widen(formatOf[T](), sys.Bytes(dst), sys.Bytes(src))
}

func checkLengths(name string, dst, src int) {
	if dst != src {
		panic(fmt.Sprintf("half.%s: len(dst) is %d and len(src) is %d; they must be equal", name, dst, src))
	}
}

func formatOf[T Float16 | BFloat16]() datatype.Half {
	if _, ok := any(T(0)).(Float16); ok {
		return datatype.Float16
	}
	return datatype.BFloat16
}
