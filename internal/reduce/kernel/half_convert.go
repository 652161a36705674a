package kernel

import (
	"math"
	"unsafe"

	"github.com/shmcomm/shmcomm/internal/datatype"
)

// These give the same bits as the vector instructions, NaNs included.

const (
	signBit32     = 1 << 31
	infinity32    = 0x7f800000
	quietBit32    = 0x00400000
	infinity16    = 0x7c00
	quietBit16    = 0x0200
	droppedBits16 = 13               // of a float32's fraction
	rebias16      = (127 - 15) << 23 // from a float16's exponent to a float32's
)

// WidenBFloat16 is exact.
func WidenBFloat16(h uint16) float32 { return math.Float32frombits(uint32(h) << 16) }

// NarrowBFloat16 rounds to nearest, ties to even.
func NarrowBFloat16(x float32) uint16 {
	bits := math.Float32bits(x)
	if x != x { // rounding or cutting its payload could make it a number
		return uint16((bits | quietBit32) >> 16)
	}
	return uint16(roundOff(bits, 16))
}

// WidenFloat16 is exact.
func WidenFloat16(h uint16) float32 {
	size := uint32(h & 0x7fff)
	var bits uint32
	switch {
	case size > infinity16:
		bits = size<<droppedBits16 | infinity32 | quietBit32
	case size == infinity16:
		bits = infinity32
	case size >= 0x0400:
		bits = size<<droppedBits16 + rebias16
	default:
		bits = math.Float32bits(float32(size) * 0x1p-24)
	}
	return math.Float32frombits(uint32(h)<<16&signBit32 | bits)
}

// NarrowFloat16 rounds to nearest, ties to even.
func NarrowFloat16(x float32) uint16 {
	bits := math.Float32bits(x)
	sign, size := bits&signBit32>>16, bits&^signBit32
	switch magnitude := math.Float32frombits(size); {
	case size > infinity32:
		size = size>>droppedBits16&0x03ff | infinity16 | quietBit16
	case magnitude >= 0x1p-14:
		size = min(roundOff(size-rebias16, droppedBits16), infinity16)
	default: // the last bit of a sum with 0.5 is worth 2⁻²⁴, so the addition does the rounding
		size = math.Float32bits(magnitude+0.5) - math.Float32bits(0.5)
	}
	return uint16(sign | size)
}

// roundOff drops low bits, to nearest and ties to even. A carry runs on into the exponent, as it should.
func roundOff(bits uint32, dropped uint) uint32 {
	return (bits + 1<<(dropped-1) - 1 + bits>>dropped&1) >> dropped
}

// A conversion takes a whole number of halfLanes.
type conversion func(dst, src unsafe.Pointer, count int)

// halfLanes is how many halves a vector holds.
const halfLanes = vectorBytes / 2

// Widen converts halves to twice as many bytes of float32s.
func Widen(format datatype.Half, dst, src []byte) { halfVectors[format].widenAll(format, dst, src) }

// Narrow undoes Widen. Dst may start where src does.
func Narrow(format datatype.Half, dst, src []byte) { halfVectors[format].narrowAll(format, dst, src) }

func (v *halfVector) widenAll(format datatype.Half, dst, src []byte) {
	if len(dst) != 2*len(src) {
		panic(unequalLengths)
	}
	for i := v.widen.run(dst, 4, src, 2); i < len(src)/2; i++ {
		*at[float32](start(dst), 4*i) = WidenOne(format, *at[uint16](start(src), 2*i))
	}
}

func (v *halfVector) narrowAll(format datatype.Half, dst, src []byte) {
	if 2*len(dst) != len(src) {
		panic(unequalLengths)
	}
	for i := v.narrow.run(dst, 2, src, 4); i < len(dst)/2; i++ {
		*at[uint16](start(dst), 2*i) = narrow(format, *at[float32](start(src), 4*i))
	}
}

// run converts the whole vectors, if c is not nil, and returns how many elements those held.
func (c conversion) run(dst []byte, dstSize int, src []byte, srcSize int) (done int) {
	for whole := len(dst) / dstSize &^ (halfLanes - 1); c != nil && done < whole; {
		step := min(whole-done, wideLimit/4)
		c(onStack(dst[done*dstSize:]), onStack(src[done*srcSize:]), step)
		done += step
	}
	return done
}

// WidenOne is exact.
func WidenOne(format datatype.Half, h uint16) float32 {
	if format == datatype.BFloat16 {
		return WidenBFloat16(h)
	}
	return WidenFloat16(h)
}

func narrow(format datatype.Half, x float32) uint16 {
	if format == datatype.BFloat16 {
		return NarrowBFloat16(x)
	}
	return NarrowFloat16(x)
}
