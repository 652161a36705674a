package npy

import (
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// A number is a type of scalar. One that fits in a wider type also fits in a
// float64, or in two if it is complex, so every conversion goes by way of those.
type number struct {
	name    string
	aliases string // NumPy's, on a 64-bit Unix
	family  int
	digits  int // binary ones, without the sign

	toFloats   func(dst []float64, src []byte)
	fromFloats func(dst []byte, src []float64)
}

// A family has the values of those before it, given enough digits.
const (
	boolean = iota + 1
	unsigned
	signed
	floating
	complexPair
)

// numbers are by code.
var numbers = map[string]number{
	"b1":  {"bool", "? bool_ bool8", boolean, 1, toFloats[uint8], fromFloats[uint8]},
	"u1":  {"uint8", "B ubyte", unsigned, 8, toFloats[uint8], fromFloats[uint8]},
	"u2":  {"uint16", "H ushort", unsigned, 16, toFloats[uint16], fromFloats[uint16]},
	"u4":  {"uint32", "I uintc", unsigned, 32, toFloats[uint32], fromFloats[uint32]},
	"u8":  {"uint64", "L Q P N uint ulong ulonglong uintp uint0", unsigned, 64, nil, fromFloats[uint64]},
	"i1":  {"int8", "b byte", signed, 7, toFloats[int8], fromFloats[int8]},
	"i2":  {"int16", "h short", signed, 15, toFloats[int16], fromFloats[int16]},
	"i4":  {"int32", "i intc", signed, 31, toFloats[int32], fromFloats[int32]},
	"i8":  {"int64", "l q p n int int_ long longlong intp int0", signed, 63, nil, fromFloats[int64]},
	"f2":  {"float16", "e half", floating, 11, halvesToFloats, halvesFromFloats},
	"f4":  {"float32", "f single", floating, 24, toFloats[float32], fromFloats[float32]},
	"f8":  {"float64", "d float float_ double", floating, 53, nil, fromFloats[float64]},
	"c8":  {"complex64", "F csingle singlecomplex", complexPair, 24, nil, nil},
	"c16": {"complex128", "D complex complex_ cfloat cdouble", complexPair, 53, nil, nil},
}

// fitsIn reports whether every value of n is one of wider's.
func (n number) fitsIn(wider number) bool {
	return n.family != 0 && n.family <= wider.family && n.digits <= wider.digits
}

type realNumber interface {
	uint8 | uint16 | uint32 | uint64 | int8 | int16 | int32 | int64 | float32 | float64
}

func toFloats[T realNumber](dst []float64, src []byte) {
	for i, v := range sys.Slice[T](src) {
		dst[i] = float64(v)
	}
}

func fromFloats[T realNumber](dst []byte, src []float64) {
	out := sys.Slice[T](dst)
	for i, v := range src {
		out[i] = T(v)
	}
}

func halvesToFloats(dst []float64, src []byte) {
	for i, h := range sys.Slice[uint16](src) {
		dst[i] = float64(kernel.WidenFloat16(h))
	}
}

func halvesFromFloats(dst []byte, src []float64) {
	out := sys.Slice[uint16](dst)
	for i, v := range src {
		out[i] = kernel.NarrowFloat16(float32(v))
	}
}
