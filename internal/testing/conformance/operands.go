package conformance

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
)

// An Operand is a type, an operator on it, and the plain Go that it must equal.
type Operand interface {
	fmt.Stringer
	// Size is that of an element, in bytes.
	Size() int
	run(ctx context.Context, c *comm.Comm, t Trial, meanwhile func()) error
}

type operand[T any] struct {
	name  string
	op    coll.Op[T]
	make  func(random uint64) T
	model func(a, b T) T
	equal func(a, b T) bool
}

func (o *operand[T]) String() string { return fmt.Sprintf("%v, %s", reflect.TypeFor[T](), o.name) }
func (o *operand[T]) Size() int      { return int(reflect.TypeFor[T]().Size()) }

func builtIn[T comparable](name string, op coll.Op[T], make func(uint64) T, model func(a, b T) T) Operand {
	return &operand[T]{name, op, make, model, func(a, b T) bool { return a == b }}
}

func custom[T comparable](commutative bool, make func(uint64) T, f func(a, b T) T) Operand {
	return builtIn("NewOp", coll.NewOp(f, commutative), make, f)
}

// sliced is custom for NewSliceOp.
func sliced[T comparable](commutative bool, make func(uint64) T, f func(a, b T) T) Operand {
	whole := func(dst, a, b []T) {
		for i := range dst {
			dst[i] = f(a[i], b[i])
		}
	}
	return builtIn("NewSliceOp", coll.NewSliceOp(whole, commutative), make, f)
}

func deep[T any](commutative bool, make func(uint64) T, f func(a, b T) T) Operand {
	return &operand[T]{"NewOp", coll.NewOp(f, commutative), make, f, func(a, b T) bool { return reflect.DeepEqual(a, b) }}
}

// The operands that most trials use, one for each way of constraining the order.
var (
	// AnyOrder may be swapped and regrouped.
	AnyOrder = builtIn("Sum", coll.Sum, bits[int64], add)
	// RankOrder may only be regrouped. Its size divides no power of two.
	RankOrder = custom(false, makeMatrix, matrix.times)
	// SerialOrder rounds differently if it is regrouped.
	SerialOrder = builtIn("SumInOrder", coll.SumInOrder, func(x uint64) float64 { return math.Ldexp(float64(int32(x)), int(x>>58)) }, add)
)

// Plain covers every operator, and pointer-free elements of every awkward size.
var Plain = []Operand{
	AnyOrder, RankOrder, SerialOrder,
	builtIn("Sum", coll.Sum, bits[uint8], add),
	builtIn("Sum", coll.Sum, whole[float32], add),
	builtIn("Sum", coll.Sum, whole[celsius], add),
	builtIn("Sum", coll.Sum, func(x uint64) complex128 { return complex(whole[float64](x), whole[float64](x>>16)) }, add),
	builtIn("Prod", coll.Prod, func(x uint64) int32 { return int32(x) | 1 }, multiply),
	builtIn("Prod", coll.Prod, func(x uint64) float64 { return [...]float64{-2, -1, 0.5, 2}[x%4] }, multiply),
	builtIn("Prod", coll.Prod, func(x uint64) complex64 { return [...]complex64{1i, -1, 1 + 1i, 0.5}[x%4] }, multiply),
	builtIn("Min", coll.Min, bits[int16], least),
	builtIn("Min", coll.Min, whole[float64], least),
	builtIn("Max", coll.Max, bits[uint64], greatest),
	builtIn("Max", coll.Max, whole[float32], greatest),
	builtIn("BAnd", coll.BAnd, func(x uint64) uint32 { return uint32(x | x>>16 | x>>32) }, func(a, b uint32) uint32 { return a & b }),
	builtIn("BOr", coll.BOr, func(x uint64) int8 { return int8(x & (x >> 8) & (x >> 16)) }, func(a, b int8) int8 { return a | b }),
	builtIn("BXor", coll.BXor, bits[uintptr], func(a, b uintptr) uintptr { return a ^ b }),
	builtIn("LAnd", coll.LAnd, func(x uint64) bool { return x%5 != 0 }, func(a, b bool) bool { return a && b }),
	builtIn("LOr", coll.LOr, func(x uint64) bool { return x%5 == 0 }, func(a, b bool) bool { return a || b }),
	builtIn("LXor", coll.LXor, func(x uint64) toggle { return x%2 == 0 }, func(a, b toggle) toggle { return a != b }),
	builtIn("MinLoc", coll.MinLoc, makeLoc(func(x uint64) float32 { return float32(x) }), firstLoc[float32](1)),
	builtIn("MaxLoc", coll.MaxLoc, makeLoc(bits[int]), firstLoc[int](-1)),
	custom(true, func(x uint64) [3]byte { return [3]byte{byte(x), byte(x >> 8), byte(x >> 16)} },
		func(a, b [3]byte) [3]byte { return [3]byte{a[0] + b[0], a[1] ^ b[1], max(a[2], b[2])} }),
	custom(true, func(uint64) (none struct{}) { return }, func(a, _ struct{}) struct{} { return a }),
	custom(false, makeSlab, slab.times),
	sliced(false, makeMatrix, matrix.times),
	sliced(true, bits[int64], add),
}

// Encoded holds what only the value collectives take.
var Encoded = []Operand{
	custom(false, makeText, func(a, b string) string { return a + b }),
	sliced(false, makeText, func(a, b string) string { return a + b }),
	builtIn("Min", coll.Min, makeText, least),
	builtIn("Max", coll.Max, makeText, greatest),
	builtIn("MaxLoc", coll.MaxLoc, makeLoc(func(x uint64) string { return fmt.Sprint(x) }), firstLoc[string](-1)),
	deep(false, makeList, func(a, b []int32) []int32 { return append(a, b...) }),
	deep(false, func(x uint64) []struct{} { return make([]struct{}, x%3+1) }, func(a, b []struct{}) []struct{} { return append(a, b...) }),
	deep(true, makeCounts, merge),
	deep(false, makeRecord, func(a, b *record) *record {
		return &record{a.When, slices.Concat(a.Words, b.Words), merge(maps.Clone(a.Counts), b.Counts)}
	}),
}

type (
	celsius float64
	toggle  bool

	// A matrix holds what is above the diagonal of a 3×3 one with ones on it.
	matrix [3]uint32
	// A slab is larger than a post under SmallSizes.
	slab [100]matrix

	record struct {
		When   time.Time
		Words  []string
		Counts map[string]int
	}
)

type number interface {
	~uint8 | ~int32 | ~int64 | ~float32 | ~float64 | ~complex64 | ~complex128
}

func add[T number](a, b T) T           { return a + b }
func multiply[T number](a, b T) T      { return a * b }
func least[T cmp.Ordered](a, b T) T    { return min(a, b) }
func greatest[T cmp.Ordered](a, b T) T { return max(a, b) }

func bits[T uint8 | int16 | int | int64 | uint64 | uintptr](x uint64) T { return T(x) }

// whole makes floats whose sums are exact in any order.
func whole[T ~float32 | ~float64](x uint64) T { return T(int8(x)) }

func makeMatrix(x uint64) matrix { return matrix{uint32(x), uint32(x >> 16), uint32(x >> 32)} }

func (a matrix) times(b matrix) matrix {
	return matrix{a[0] + b[0], a[1] + a[0]*b[2] + b[1], a[2] + b[2]}
}

func makeSlab(x uint64) (s slab) {
	for i := range s {
		s[i] = makeMatrix(x * uint64(2*i+1))
	}
	return s
}

func (a slab) times(b slab) slab {
	for i := range a {
		a[i] = a[i].times(b[i])
	}
	return a
}

// makeLoc draws from few values, so that there are ties.
func makeLoc[T cmp.Ordered](value func(uint64) T) func(uint64) coll.Loc[T] {
	return func(x uint64) coll.Loc[T] { return coll.Loc[T]{Value: value(x % 3), Index: int(x >> 56)} }
}

// firstLoc keeps what sorts first by value, up or down as sign says, and then by index.
func firstLoc[T cmp.Ordered](sign int) func(a, b coll.Loc[T]) coll.Loc[T] {
	return func(a, b coll.Loc[T]) coll.Loc[T] {
		if cmp.Or(sign*cmp.Compare(a.Value, b.Value), cmp.Compare(a.Index, b.Index)) <= 0 {
			return a
		}
		return b
	}
}

// lengthFor is sometimes nothing, and sometimes more than one message holds.
func lengthFor(x uint64) int { return [...]int{0, 1, 2, 5, 40, 1200}[x%6] }

func makeText(x uint64) string { return strings.Repeat(fmt.Sprintf("é%x", x>>48), lengthFor(x)) }

func makeList(x uint64) (list []int32) {
	for i := range lengthFor(x) {
		list = append(list, int32(x>>32)+int32(i))
	}
	return slices.Clip(list)
}

func makeCounts(x uint64) map[string]int {
	return map[string]int{"all": 1, fmt.Sprint(x % 5): int(x >> 48)}
}

// merge changes a, as an operator in a value collective may.
func merge(a, b map[string]int) map[string]int {
	for key, n := range b {
		a[key] += n
	}
	return a
}

func makeRecord(x uint64) *record {
	return &record{time.Unix(int64(x>>32), 0).UTC(), []string{makeText(x), ""}, makeCounts(x)}
}
