package kernel

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
)

// checkWide compares the chosen kernels for T with the Go loops: first on every
// pair of the edge values, then at every length up to several rounds of a wide
// pass, with dst as each source in turn.
func checkWide[T comparable](t *testing.T, edges ...T) {
	kind, size := reflect.TypeFor[T]().Kind(), int(reflect.TypeFor[T]().Size())
	var left, right []T
	for len(left)*size < 8*vectorBytes {
		for _, x := range edges {
			for _, y := range edges {
				left, right = append(left, x), append(right, y)
			}
		}
	}
	r := rand.New(rand.NewPCG(uint64(kind), 0))
	for op := range opCount {
		k := For(op, kind)
		if k == nil || k.wide == nil {
			continue
		}
		check := func(srcs [][]byte, dst []byte) {
			got, want := make([]T, len(dst)/size), make([]T, len(dst)/size)
			(&Kernel{loop: k.loop}).Fold(bytesOf(want), srcs)
			k.Fold(dst, srcs)
			if dst[:len(dst)+1][len(dst)] != guardByte {
				t.Fatalf("%v, op %d, %d bytes: wrote past the end", kind, op, len(dst))
			}
			if bytes.Equal(dst, bytesOf(want)) {
				return
			}
			copy(bytesOf(got), dst)
			for i := range want {
				if bothNaN := got[i] != got[i] && want[i] != want[i]; !bothNaN && !same(got[i], want[i]) {
					t.Fatalf("%v, op %d, %d bytes, %d sources: [%d] = %v, want %v", kind, op, len(dst), len(srcs), i, got[i], want[i])
				}
			}
		}
		// The padding keeps the last pairs out of the tail, which the loop takes.
		padded := func(s []T) []byte { return misaligned(r, append(bytesOf(s), make([]byte, vectorBytes)...)) }
		check([][]byte{padded(left), padded(right)}, padded(left))

		values := make([]T, 0, 9*vectorBytes/size)
		for ; len(values) < cap(values); values = values[:len(values)+1] {
			for sources := 2; sources <= passSources; sources++ {
				for alias := range sources + 1 { // the last is a buffer of its own
					all := make([][]byte, sources+1)
					for s := range all {
						for i := range values {
							values[i] = edges[r.IntN(len(edges))]
						}
						all[s] = misaligned(r, bytesOf(values))
					}
					check(all[:sources], all[alias])
				}
			}
		}
	}
}

func checkWideIntegers[T integer](t *testing.T) {
	width := reflect.TypeFor[T]().Bits()
	top, half := T(1)<<(width-1), T(1)<<(width/2)
	checkWide(t, 0, 1, 3, half-1, half, top-1, top, top+1, ^T(0))
}

func checkWideFloats[T float32 | float64](t *testing.T, smallest, largest, signalling T) {
	nan, inf := T(math.NaN()), T(math.Inf(1))
	checkWide(t, 0, T(math.Copysign(0, -1)), 1, -1, 0.1, smallest, -smallest, largest, -largest, inf, -inf, nan, -nan, signalling)
}

func TestWidePassesEqualTheLoopsAtTheEdges(t *testing.T) {
	for _, check := range []func(*testing.T){
		checkWideIntegers[int8], checkWideIntegers[int16], checkWideIntegers[int32], checkWideIntegers[int64],
		checkWideIntegers[uint8], checkWideIntegers[uint16], checkWideIntegers[uint32], checkWideIntegers[uint64],
	} {
		check(t)
	}
	checkWideFloats(t, math.SmallestNonzeroFloat32, math.MaxFloat32, math.Float32frombits(0x7f800001))
	checkWideFloats(t, math.SmallestNonzeroFloat64, math.MaxFloat64, math.Float64frombits(0x7ff0000000000001))
	checkWide(t, false, true)
}
