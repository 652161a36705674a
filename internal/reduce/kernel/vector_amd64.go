package kernel

import (
	"reflect"

	"golang.org/x/sys/cpu"
)

const vectorName = "AVX2"

// vectorPasses is nil if the processor has no AVX2.
var vectorPasses = func() passes {
	if !cpu.X86.HasAVX2 {
		return nil
	}
	// Signed and unsigned integers add and multiply alike. There is no vector
	// multiplication of bytes.
	return passes{
		//                  Sum, Prod, Min, Max, BAnd, BOr, BXor
		reflect.Bool:       {nil, nil, nil, nil, andBits, orBits, xorBits},
		reflect.Int8:       {sum8, nil, minInt8, maxInt8, andBits, orBits, xorBits},
		reflect.Int16:      {sum16, prod16, minInt16, maxInt16, andBits, orBits, xorBits},
		reflect.Int32:      {sum32, prod32, minInt32, maxInt32, andBits, orBits, xorBits},
		reflect.Int64:      {sum64, prod64, minInt64, maxInt64, andBits, orBits, xorBits},
		reflect.Uint8:      {sum8, nil, minUint8, maxUint8, andBits, orBits, xorBits},
		reflect.Uint16:     {sum16, prod16, minUint16, maxUint16, andBits, orBits, xorBits},
		reflect.Uint32:     {sum32, prod32, minUint32, maxUint32, andBits, orBits, xorBits},
		reflect.Uint64:     {sum64, prod64, minUint64, maxUint64, andBits, orBits, xorBits},
		reflect.Float32:    {sumFloat32, prodFloat32, minFloat32, maxFloat32},
		reflect.Float64:    {sumFloat64, prodFloat64, minFloat64, maxFloat64},
		reflect.Complex64:  {sumFloat32},
		reflect.Complex128: {sumFloat64},
	}
}()
