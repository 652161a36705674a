package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"unsafe"
)

var paths = map[string]*table{"portable": newTable(nil), "chosen": chosen}

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

const guardByte = 0xa5

// misaligned copies b to an odd place, with a guard byte just past its end.
func misaligned(r *rand.Rand, b []byte) []byte {
	buf := append(make([]byte, r.IntN(vectorBytes), len(b)+2*vectorBytes), b...)
	return append(buf, guardByte)[len(buf)-len(b) : len(buf)]
}

// same reports whether a and b have the same bits, or are both NaN.
func same[T comparable](a, b T) bool {
	if a == b {
		return a != *new(T) || string(bytesOf([]T{a})) == string(bytesOf([]T{b}))
	}
	return fmt.Sprint(a) == fmt.Sprint(b)
}

// checkKernels compares the kernels for T with plain loops over model, and
// checks that T has no others.
func checkKernels[T comparable](t *testing.T, draw func(*rand.Rand) T, model map[Op]func(a, b T) T) {
	kind, size := reflect.TypeFor[T]().Kind(), int(unsafe.Sizeof(*new(T)))
	for op := range opCount {
		if (For(op, kind) != nil) != (model[op] != nil) {
			t.Errorf("For(%d, %v) = %v", op, kind, For(op, kind))
		}
	}
	for path, kernels := range paths {
		for op, f := range model {
			t.Run(fmt.Sprintf("%v/%s/op%d", kind, path, op), func(t *testing.T) {
				r := rand.New(rand.NewPCG(uint64(kind), uint64(op)))
				k := &kernels[kind][op]
				for _, n := range []int{0, 1, 3, 5, wideFrom/size - 1, wideFrom / size, 67, 160/size + 1} {
					for _, sources := range []int{2, 3, 4, 5, 6, 7, 8, 11} {
						for _, alias := range []int{-1, r.IntN(sources), sources - 1} {
							checkFold(t, r, k, draw, f, n, sources, alias)
						}
					}
				}
				if size == 8 && op == Sum { // all kernels share the code that cuts up long inputs
					for sources := 2; sources <= 8; sources++ {
						checkFold(t, r, k, draw, f, 2*blockBytes/size+9, sources, 0)
						checkFold(t, r, k, draw, f, 2*blockBytes/size+9, sources, sources-1)
					}
					checkFold(t, r, k, draw, f, wideLimit/size+37, passSources, 1)
				}
			})
		}
	}
}

// checkFold folds n elements into source alias, or into a fresh buffer if that is -1.
func checkFold[T comparable](t *testing.T, r *rand.Rand, k *Kernel, draw func(*rand.Rand) T, f func(a, b T) T, n, sources, alias int) {
	t.Helper()
	want, got := make([]T, n), make([]T, n)
	srcs := make([][]byte, sources)
	for s := range srcs {
		for i := range got {
			if got[i] = draw(r); s == 0 {
				want[i] = got[i]
			} else {
				want[i] = f(want[i], got[i])
			}
		}
		srcs[s] = misaligned(r, bytesOf(got))
	}
	dst := misaligned(r, make([]byte, len(srcs[0])))
	if alias >= 0 {
		dst = srcs[alias]
	}
	if sources == 2 && r.IntN(3) > 0 {
		k.Apply(dst, srcs[0], srcs[1])
	} else {
		k.Fold(dst, srcs)
	}
	if dst[:len(dst)+1][len(dst)] != guardByte {
		t.Fatalf("%d elements, %d sources: wrote past the end", n, sources)
	}
	copy(bytesOf(got), dst)
	if string(dst) == string(bytesOf(want)) {
		return
	}
	for i := range want {
		if !same(got[i], want[i]) {
			t.Fatalf("%d elements, %d sources, dst is source %d: [%d] = %v, want %v", n, sources, alias, i, got[i], want[i])
		}
	}
}

func arithmetic[T ordered | int | uint | uintptr]() map[Op]func(a, b T) T {
	return map[Op]func(a, b T) T{
		Sum:  func(a, b T) T { return a + b },
		Prod: func(a, b T) T { return a * b },
		Min:  func(a, b T) T { return min(a, b) },
		Max:  func(a, b T) T { return max(a, b) },
	}
}

func checkIntegers[T integer | int | uint | uintptr](t *testing.T) {
	model := arithmetic[T]()
	model[BAnd] = func(a, b T) T { return a & b }
	model[BOr] = func(a, b T) T { return a | b }
	model[BXor] = func(a, b T) T { return a ^ b }
	checkKernels(t, func(r *rand.Rand) T { return T(int64(r.Uint64()) >> (r.IntN(2) * r.IntN(64))) }, model)
}

func TestIntegersEqualThePlainLoop(t *testing.T) {
	for _, check := range []func(*testing.T){
		checkIntegers[int8], checkIntegers[int16], checkIntegers[int32], checkIntegers[int64], checkIntegers[int],
		checkIntegers[uint8], checkIntegers[uint16], checkIntegers[uint32], checkIntegers[uint64], checkIntegers[uint],
		checkIntegers[uintptr],
	} {
		check(t)
	}
}

// drawFloat favours the awkward values, and magnitudes that show a change of order.
func drawFloat[T float32 | float64](r *rand.Rand) T {
	switch r.IntN(16) {
	case 0:
		return T([]float64{math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 5e-324, 1e-45}[r.IntN(6)])
	case 1, 2, 3, 4:
		return T(math.Copysign(0, r.NormFloat64()))
	}
	return T(math.Ldexp(r.NormFloat64(), r.IntN(20)-10))
}

func TestFloatsEqualThePlainLoop(t *testing.T) {
	checkKernels(t, drawFloat[float32], arithmetic[float32]())
	checkKernels(t, drawFloat[float64], arithmetic[float64]())
}

// checkComplex draws small whole numbers, whose products are exact whether or
// not the compiler fuses the model's multiplications.
func checkComplex[T complexNumber](t *testing.T) {
	draw := func(r *rand.Rand) T { return T(complex(float64(r.IntN(7)-3), float64(r.IntN(7)-3))) }
	checkKernels(t, draw, map[Op]func(a, b T) T{
		Sum:  func(a, b T) T { return a + b },
		Prod: func(a, b T) T { return a * b },
	})
}

func TestComplexNumbersEqualThePlainLoop(t *testing.T) {
	checkComplex[complex64](t)
	checkComplex[complex128](t)
}

func TestBoolsEqualThePlainLoop(t *testing.T) {
	checkKernels(t, func(r *rand.Rand) bool { return r.IntN(2) == 0 }, map[Op]func(a, b bool) bool{
		BAnd: func(a, b bool) bool { return a && b },
		BOr:  func(a, b bool) bool { return a || b },
		BXor: func(a, b bool) bool { return a != b },
	})
}

func TestOtherKindsHaveNoKernel(t *testing.T) {
	for _, kind := range []reflect.Kind{reflect.Invalid, reflect.Array, reflect.String, reflect.Struct} {
		if For(Max, kind) != nil {
			t.Errorf("%v has a kernel", kind)
		}
	}
}

func buffers(count, size int) [][]byte {
	srcs := make([][]byte, count)
	for i := range srcs {
		srcs[i] = make([]byte, size)
		clear(srcs[i]) // untouched pages would all be one page of zeros
	}
	return srcs
}

func TestNoAllocation(t *testing.T) {
	for _, size := range []int{8, 10_000} {
		srcs := buffers(9, size)
		allocs := testing.AllocsPerRun(10, func() {
			k := For(Sum, reflect.Float64)
			k.Apply(srcs[0], srcs[0], srcs[1])
			k.Fold(srcs[0], srcs)
			k.Fold(srcs[8], srcs)
		})
		if allocs != 0 {
			t.Errorf("%d bytes: %v allocations", size, allocs)
		}
	}
}

func BenchmarkSumFloat64(b *testing.B) {
	for path, kernels := range paths {
		k := &kernels[reflect.Float64][Sum]
		for _, size := range []int{8, 64, 4 << 10, 32 << 20} {
			srcs := buffers(8, size)
			b.Run(fmt.Sprintf("%s/Apply/%d", path, size), func(b *testing.B) {
				b.SetBytes(2 * int64(size))
				for b.Loop() {
					k.Apply(srcs[0], srcs[0], srcs[1])
				}
			})
			b.Run(fmt.Sprintf("%s/Fold8/%d", path, size), func(b *testing.B) {
				b.SetBytes(8 * int64(size))
				for b.Loop() {
					k.Fold(srcs[7], srcs)
				}
			})
		}
	}
}
