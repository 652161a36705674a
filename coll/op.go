package coll

import (
	"cmp"

	"github.com/shmcomm/shmcomm/internal/reduce"
)

// An Op combines values in a reduction. The built-in ones are generic
// functions: as an argument, plain coll.Sum infers its type, and elsewhere it
// is written coll.Sum[float64]. They take named types too.
//
// The arithmetic ones treat a 16-bit integer type as a float if its method
// Float32() float32 agrees with IEEE binary16 or bfloat16, as those of package half
// and of other modules do. A sum or product of float16s is worked out in float32 and
// rounded once, so between hosts it sends as many bytes as one of float32s. That of
// bfloat16s is too on one host. Across hosts it keeps its smaller messages: each host's
// part may be rounded, and so is each step that joins parts, which is about log₂ of the hosts,
// or up to 6 in a large allreduce among fewer than 8. [SumInOrder] rounds once wherever ranks run.
type Op[T any] func() reducer[T]

type reducer[T any] reduce.Reducer[T]

func (op Op[T]) reducer() reduce.Reducer[T] {
	if op == nil {
		return reduce.Reducer[T]{}
	}
	return reduce.Reducer[T](op())
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

type number interface {
	integer | ~float32 | ~float64 | ~complex64 | ~complex128
}

// Sum adds integers, floats or complex numbers.
func Sum[T number]() reducer[T] { return reducer[T]{Code: reduce.Sum} }

// SumInOrder is [Sum], but strictly ((r0+r1)+r2)+…, so that it equals a serial
// loop over the ranks wherever they run. Across hosts it is slower.
func SumInOrder[T number]() reducer[T] { return reducer[T]{Code: reduce.SumInOrder} }

// Prod multiplies integers, floats or complex numbers.
func Prod[T number]() reducer[T] { return reducer[T]{Code: reduce.Prod} }

// Min is the built-in min: a NaN wins, and −0 is less than 0.
func Min[T cmp.Ordered]() reducer[T] { return reducer[T]{reduce.Min, least[T]{}} }

// Max is the built-in max: a NaN wins, and 0 is greater than −0.
func Max[T cmp.Ordered]() reducer[T] { return reducer[T]{reduce.Max, greatest[T]{}} }

// BAnd is bitwise and.
func BAnd[T integer]() reducer[T] { return reducer[T]{Code: reduce.BAnd} }

// BOr is bitwise or.
func BOr[T integer]() reducer[T] { return reducer[T]{Code: reduce.BOr} }

// BXor is bitwise exclusive or.
func BXor[T integer]() reducer[T] { return reducer[T]{Code: reduce.BXor} }

// LAnd is true if all are.
func LAnd[T ~bool]() reducer[T] { return reducer[T]{Code: reduce.LAnd} }

// LOr is true if any is.
func LOr[T ~bool]() reducer[T] { return reducer[T]{Code: reduce.LOr} }

// LXor is true if an odd number are.
func LXor[T ~bool]() reducer[T] { return reducer[T]{Code: reduce.LXor} }

// A Loc is a value and where it was found, for [MinLoc] and [MaxLoc].
type Loc[T cmp.Ordered] struct {
	Value T
	Index int
}

// MinLoc keeps the least value. A NaN wins, and a tie goes to the lower Index.
func MinLoc[T cmp.Ordered]() reducer[Loc[T]] {
	return reducer[Loc[T]]{reduce.MinLoc, leastLoc[T]{}}
}

// MaxLoc keeps the greatest value. A NaN wins, and a tie goes to the lower Index.
func MaxLoc[T cmp.Ordered]() reducer[Loc[T]] {
	return reducer[Loc[T]]{reduce.MaxLoc, greatestLoc[T]{}}
}

// NewOp makes an operator of f, which must be associative and the same on
// every rank. If it is not commutative, a always comes from lower ranks than b.
// In a value collective, f may change and return a or b: they are copies.
func NewOp[T any](f func(a, b T) T, commutative bool) Op[T] {
	if f == nil {
		return nil
	}
	return userOp(function[T](f), commutative)
}

// NewSliceOp is [NewOp] for a function that sets each dst[i] to a[i] combined with b[i],
// which spares a call for each element. The three have one length, and may be any part of
// the operands. Dst may be a or b, and otherwise f must not change them. It must keep none.
func NewSliceOp[T any](f func(dst, a, b []T), commutative bool) Op[T] {
	if f == nil {
		return nil
	}
	return userOp(sliceFunction[T](f), commutative)
}

func userOp[T any](combiner reduce.Combiner[T], commutative bool) Op[T] {
	r := reducer[T]{reduce.NonCommutative, combiner}
	if commutative {
		r.Code = reduce.Commutative
	}
	return func() reducer[T] { return r }
}

type (
	function[T any]            func(a, b T) T
	sliceFunction[T any]       func(dst, a, b []T)
	least[T cmp.Ordered]       struct{}
	greatest[T cmp.Ordered]    struct{}
	leastLoc[T cmp.Ordered]    struct{}
	greatestLoc[T cmp.Ordered] struct{}
)

func (f function[T]) Combine(a, b T) T { return f(a, b) }
func (least[T]) Combine(a, b T) T      { return min(a, b) }
func (greatest[T]) Combine(a, b T) T   { return max(a, b) }

func (f function[T]) Apply(dst, a, b []T) {
	a, b = a[:len(dst)], b[:len(dst)]
	for i := range dst {
		dst[i] = f(a[i], b[i])
	}
}

func (f sliceFunction[T]) Apply(dst, a, b []T) { f(dst, a, b) }

// Combine is for values that are not plain, which come one at a time.
func (f sliceFunction[T]) Combine(a, b T) T {
	operands := []T{a, b}
	f(operands[:1:1], operands[:1:1], operands[1:])
	return operands[0]
}

func (op least[T]) Apply(dst, a, b []T)    { function[T](op.Combine).Apply(dst, a, b) }
func (op greatest[T]) Apply(dst, a, b []T) { function[T](op.Combine).Apply(dst, a, b) }

func (op leastLoc[T]) Apply(dst, a, b []Loc[T])    { applyLoc(dst, a, b, a, b, op.Combine) }
func (op greatestLoc[T]) Apply(dst, a, b []Loc[T]) { applyLoc(dst, a, b, b, a, op.Combine) }

// applyLoc keeps a[i] where x[i] is less than y[i]. It calls combine only for what Go's operators cannot compare.
func applyLoc[T cmp.Ordered](dst, a, b, x, y []Loc[T], combine func(a, b Loc[T]) Loc[T]) {
	a, b, x, y = a[:len(dst)], b[:len(dst)], x[:len(dst)], y[:len(dst)]
	half := reduce.IsHalf[T]()
	for i := range dst {
		switch x, y := x[i].Value, y[i].Value; {
		case half || x != x || y != y:
			dst[i] = combine(a[i], b[i])
		case x < y || x == y && a[i].Index <= b[i].Index:
			dst[i] = a[i]
		default:
			dst[i] = b[i]
		}
	}
}

func (leastLoc[T]) Combine(a, b Loc[T]) Loc[T] {
	if x, y, ok := reduce.AsFloats(a.Value, b.Value); ok {
		return locate(min(x, y), x, y, a, b)
	}
	return locate(min(a.Value, b.Value), a.Value, b.Value, a, b)
}

func (greatestLoc[T]) Combine(a, b Loc[T]) Loc[T] {
	if x, y, ok := reduce.AsFloats(a.Value, b.Value); ok {
		return locate(max(x, y), x, y, a, b)
	}
	return locate(max(a.Value, b.Value), a.Value, b.Value, a, b)
}

// locate returns whichever of a and b, whose values are x and y, holds best. Compare, unlike ==, finds a NaN.
func locate[V, T cmp.Ordered](best, x, y V, a, b Loc[T]) Loc[T] {
	inA, inB := cmp.Compare(x, best) == 0, cmp.Compare(y, best) == 0
	if !inA || inB && b.Index < a.Index {
		return b
	}
	return a
}
