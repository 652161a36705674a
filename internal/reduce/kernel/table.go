package kernel

import (
	"math/bits"
	"reflect"
)

// An Op is a built-in operator.
type Op uint8

// Min and Max treat NaN and -0 as Go's built-ins do.
const (
	Sum Op = iota
	Prod
	Min
	Max
	BAnd
	BOr
	BXor
	opCount
)

// For returns the kernel for op on elements of the given kind, or nil if op is
// not defined on it. Bools have the bit operators, complex numbers Sum and Prod.
func For(op Op, kind reflect.Kind) *Kernel {
	if op >= opCount || kind >= kindCount || chosen[kind][op].loop == nil {
		return nil
	}
	return &chosen[kind][op]
}

// Name says which kernels this machine uses: "AVX2", "NEON" or "portable Go".
func Name() string {
	if vectorPasses != nil {
		return vectorName
	}
	return "portable Go"
}

const kindCount = reflect.Complex128 + 1

type (
	row   [opCount]Kernel
	table [kindCount]row
	// passes holds wide passes by kind and operator.
	passes map[reflect.Kind][opCount]pass
)

var chosen = newTable(vectorPasses)

// newTable returns the Go kernels, sped up by whichever of wide apply.
func newTable(wide passes) *table {
	t := &table{
		reflect.Bool:       bitRow[uint8](),
		reflect.Int8:       integerRow[int8](),
		reflect.Int16:      integerRow[int16](),
		reflect.Int32:      integerRow[int32](),
		reflect.Int64:      integerRow[int64](),
		reflect.Uint8:      integerRow[uint8](),
		reflect.Uint16:     integerRow[uint16](),
		reflect.Uint32:     integerRow[uint32](),
		reflect.Uint64:     integerRow[uint64](),
		reflect.Float32:    floatRow[float32](),
		reflect.Float64:    floatRow[float64](),
		reflect.Complex64:  {Sum: {loop: sumLoop[float32]}, Prod: {loop: complexProdLoop[complex64]}},
		reflect.Complex128: {Sum: {loop: sumLoop[float64]}, Prod: {loop: complexProdLoop[complex128]}},
	}
	for kind, byOp := range wide {
		for op, p := range byOp {
			if p != nil {
				t[kind][op].wide = p
			}
		}
	}
	t[reflect.Int], t[reflect.Uint] = t[reflect.Int64], t[reflect.Uint64]
	if bits.UintSize == 32 {
		t[reflect.Int], t[reflect.Uint] = t[reflect.Int32], t[reflect.Uint32]
	}
	t[reflect.Uintptr] = t[reflect.Uint]
	return t
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type ordered interface{ integer | float32 | float64 }

type complexNumber interface{ complex64 | complex128 }

// bitRow goes a word at a time where it can, since bitwise results do not depend on the element size.
func bitRow[T integer]() row {
	return row{
		BAnd: {loop: andLoop[T], wide: andLoop[uint64]},
		BOr:  {loop: orLoop[T], wide: orLoop[uint64]},
		BXor: {loop: xorLoop[T], wide: xorLoop[uint64]},
	}
}

func floatRow[T ordered]() row { return withArithmetic[T](row{}) }

func integerRow[T integer]() row { return withArithmetic[T](bitRow[T]()) }

func withArithmetic[T ordered](r row) row {
	r[Sum].loop, r[Prod].loop, r[Min].loop, r[Max].loop = sumLoop[T], prodLoop[T], minLoop[T], maxLoop[T]
	return r
}

// multiply is x*y with every product rounded. Left alone, the compiler may fuse
// a different one of them into the addition at each place it is inlined.
func multiply[T complexNumber](x, y T) T {
	a, b := complex128(x), complex128(y)
	return T(complex(
		float64(real(a)*real(b))-float64(imag(a)*imag(b)),
		float64(real(a)*imag(b))+float64(imag(a)*real(b))))
}
