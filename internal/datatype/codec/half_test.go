package codec

import (
	"math"
	"reflect"
	"testing"
)

type binary16 uint16

// Float32 moves the bits into place, and then corrects the exponent's bias.
func (h binary16) Float32() float32 {
	sign, rest := uint32(h>>15)<<31, uint32(h&0x7fff)<<13
	if h&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | 0x7f800000 | rest)
	}
	return math.Float32frombits(sign|rest) * 0x1p112
}

type (
	brain      int16
	fixedPoint uint16
	flushing   uint16 // binary16 without its subnormals
	methodless binary16
)

func (b *brain) Float32() float32     { return math.Float32frombits(uint32(*b) << 16) }
func (f fixedPoint) Float32() float32 { return float32(f) / 256 }
func (f flushing) Float32() float32 {
	if f&0x7c00 == 0 {
		return 0
	}
	return binary16(f).Float32()
}

func TestHalfFloatsAreKnownByTheirValues(t *testing.T) {
	for v, want := range map[any]Half{
		binary16(0): Float16, brain(0): BFloat16,
		fixedPoint(0): NotHalf, flushing(0): NotHalf, methodless(0): NotHalf, uint16(0): NotHalf, float32(0): NotHalf,
	} {
		if got := HalfOf(reflect.TypeOf(v)); got != want {
			t.Errorf("%T is taken for format %d; want %d", v, got, want)
		}
	}
}
