package half_test

import (
	"fmt"
	"math"
	"sort"
	"testing"

	"github.com/shmcomm/shmcomm/half"
)

type float interface {
	half.Float16 | half.BFloat16
	Float32() float32
}

const signBit = 0x8000

// valueOf is the definition of a format with that many bits of fraction, for
// positive numbers. Infinity comes out as the next power of two, as rounding sees it.
func valueOf(bits, fractionBits int) float64 {
	exponent, fraction, bias := bits>>fractionBits, bits&(1<<fractionBits-1), 1<<(14-fractionBits)-1
	if exponent > 0 {
		fraction += 1 << fractionBits
	}
	return math.Ldexp(float64(fraction), max(exponent, 1)-bias-fractionBits)
}

func infinityOf(fractionBits int) int { return (signBit - 1) >> fractionBits << fractionBits }

// nearest finds what a positive x rounds to by searching.
func nearest(x float64, fractionBits int) int {
	above := sort.Search(infinityOf(fractionBits), func(bits int) bool { return valueOf(bits, fractionBits) >= x })
	if above == 0 {
		return 0
	}
	middle := (valueOf(above-1, fractionBits) + valueOf(above, fractionBits)) / 2
	if x < middle || x == middle && above%2 == 1 {
		return above - 1
	}
	return above
}

func checkWidening[T float](t *testing.T, fractionBits int) {
	all, widened := make([]T, 1<<16), make([]float32, 1<<16)
	for bits := range all {
		all[bits] = T(bits)
	}
	half.Widen(widened[:5], all[:5]) // so that the rest is unaligned, and has a tail
	half.Widen(widened[5:], all[5:])
	for bits, h := range all {
		size, infinity := bits&^signBit, infinityOf(fractionBits)
		want := valueOf(size, fractionBits)
		if size == infinity {
			want = math.Inf(1)
		}
		if bits&signBit != 0 {
			want = -want
		}
		got := h.Float32()
		right := size > infinity && got != got || size <= infinity && math.Float32bits(got) == math.Float32bits(float32(want))
		if !right || math.Float32bits(widened[bits]) != math.Float32bits(got) {
			t.Fatalf("%T %#04x widens to %g alone and %g in a slice, want %g", h, bits, got, widened[bits], want)
		}
	}
}

func TestEveryValueWidensExactly(t *testing.T) {
	checkWidening[half.Float16](t, 10)
	checkWidening[half.BFloat16](t, 7)
}

func checkNarrowing[T float](t *testing.T, fractionBits int, to func(float32) T) {
	inputs := []float32{math.MaxFloat32, float32(math.Inf(1))}
	for _, nan := range []uint32{0x7f800001, 0x7fc00000, 0x7fffffff, 0x7f80ffff} {
		inputs = append(inputs, math.Float32frombits(nan), math.Float32frombits(nan|1<<31))
	}
	for bits := range infinityOf(fractionBits) {
		low, high := valueOf(bits, fractionBits), valueOf(bits+1, fractionBits)
		for _, x := range []float32{float32(low), float32((low + high) / 2)} {
			for _, near := range []float32{x, math.Nextafter32(x, 0), math.Nextafter32(x, math.MaxFloat32)} {
				inputs = append(inputs, near, -near)
			}
		}
	}
	narrowed := make([]T, len(inputs))
	half.Narrow(narrowed, inputs)
	for i, x := range inputs {
		got, want := to(x), nearest(math.Abs(float64(x)), fractionBits)|int(math.Float32bits(x)>>16&signBit)
		right := x != x && math.IsNaN(float64(got.Float32())) || x == x && int(got) == want
		if !right || narrowed[i] != got {
			t.Fatalf("%g narrows to %T %#04x alone and %#04x in a slice, want %#04x", x, got, uint16(got), uint16(narrowed[i]), want)
		}
	}
}

func TestEveryValueAndBoundaryRoundsToNearestEven(t *testing.T) {
	checkNarrowing(t, 10, half.ToFloat16)
	checkNarrowing(t, 7, half.ToBFloat16)
}

func TestUnequalLengthsPanic(t *testing.T) {
	defer func() {
		if got, want := recover(), "half.Narrow: len(dst) is 1 and len(src) is 2; they must be equal"; got != want {
			t.Errorf("got %v", got)
		}
	}()
	half.Narrow(make([]half.Float16, 1), make([]float32, 2))
}

func ExampleNarrow() {
	weights := make([]half.BFloat16, 3)
	half.Narrow(weights, []float32{1.00390625, 1.01171875, math.MaxFloat32})
	fmt.Println(weights, half.ToFloat16(0.1))
	// Output: [1 1.015625 +Inf] 0.099975586
}
