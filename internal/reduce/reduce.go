// Package reduce turns a typed operator into one that works on bytes.
package reduce

import (
	"reflect"
	"slices"
	"strings"

	"github.com/shmcomm/shmcomm/internal/datatype"
	"github.com/shmcomm/shmcomm/internal/reduce/kernel"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// Code identifies an operator among ranks.
type Code uint8

// The order is part of the wire format.
const (
	None Code = iota
	Sum
	Prod
	Min
	Max
	BAnd
	BOr
	BXor
	LAnd
	LOr
	LXor
	SumInOrder
	MinLoc
	MaxLoc
	Commutative
	NonCommutative
)

var codeNames = strings.Fields(`nil Sum Prod Min Max BAnd BOr BXor LAnd LOr LXor SumInOrder
	MinLoc MaxLoc NewOp(commutative) NewOp(non-commutative)`)

func formatOf[T any]() datatype.Half {
	var element T
	if len(sys.BytesOf(&element)) != 2 { // settled when compiling
		return datatype.NotHalf
	}
	return datatype.Of[T]().Half
}

// IsHalf reports whether T is a 16-bit float, which Go's operators take for an integer.
func IsHalf[T any]() bool { return formatOf[T]() != datatype.NotHalf }

// AsFloats widens a and b, if they are 16-bit floats.
func AsFloats[T any](a, b T) (x, y float32, ok bool) {
	format := formatOf[T]()
	if format == datatype.NotHalf {
		return 0, 0, false
	}
	return kernel.WidenOne(format, *sys.At[uint16](sys.BytesOf(&a))), kernel.WidenOne(format, *sys.At[uint16](sys.BytesOf(&b))), true
}

func (c Code) String() string {
	if int(c) >= len(codeNames) { // it came from a peer
		return "?"
	}
	return codeNames[c]
}

// kernelOps gives the kernel of each code up to SumInOrder.
var kernelOps = [...]kernel.Op{
	Sum: kernel.Sum, Prod: kernel.Prod, Min: kernel.Min, Max: kernel.Max,
	BAnd: kernel.BAnd, BOr: kernel.BOr, BXor: kernel.BXor,
	LAnd: kernel.BAnd, LOr: kernel.BOr, LXor: kernel.BXor,
	SumInOrder: kernel.Sum,
}

// Kernel returns the operator's kernel for a type, or nil if it has none.
func (c Code) Kernel(info *datatype.Info) *kernel.Kernel {
	switch {
	case c == None || c > SumInOrder:
		return nil
	case info.Half != datatype.NotHalf && (c <= Max || c == SumInOrder): // the bitwise ones see only bits
		return kernel.ForHalf(kernelOps[c], info.Half)
	}
	return kernel.For(kernelOps[c], info.Kind)
}

// A Combiner is an operator on values. It is an interface, not a function,
// because a generic function value costs an allocation and an empty struct none.
type Combiner[T any] interface {
	Combine(a, b T) T
	// Apply sets dst[i] = a[i] op b[i]. The three have one length, and dst may be a or b.
	Apply(dst, a, b []T)
}

// A Reducer is a typed operator. Combiner may be nil if every T has a kernel.
type Reducer[T any] struct {
	Code     Code
	Combiner Combiner[T]
}

// An Op is an operator on the bytes of plain elements.
type Op struct {
	Code    Code
	Element int  // bytes in one; at least 1
	Exact   bool // the result is the same however operands are swapped and regrouped
	// Narrow is the format of the 16-bit floats that it adds or multiplies. Each Apply
	// or Fold rounds to that, so it should be given all the operands at once.
	Narrow datatype.Half

	kernel   *kernel.Kernel
	loop     looper
	combiner any
}

// Bind makes op the byte form of r. Info describes T.
func (r Reducer[T]) Bind(op *Op, info *datatype.Info) {
	op.Code, op.Element = r.Code, max(info.Size, 1)
	op.kernel = r.Code.Kernel(info)
	switch {
	case op.kernel == nil:
		op.loop, op.combiner = loop[T]{}, r.Combiner
	case op.Code != Sum && op.Code != Prod && op.Code != SumInOrder:
		op.Exact = true
	default:
		op.Narrow = info.Half
		op.Exact = info.Kind < reflect.Float32 && !op.IsNarrow()
	}
}

// IsNarrow reports whether Narrow is set.
func (op *Op) IsNarrow() bool { return op.Narrow != datatype.NotHalf }

// Widened is a narrow operator's twin for float32.
func (op *Op) Widened() *Op { return &widenedOps[op.Code] }

var widenedOps = func() (ops [SumInOrder + 1]Op) {
	for _, code := range []Code{Sum, Prod, SumInOrder} {
		Reducer[float32]{Code: code}.Bind(&ops[code], datatype.Of[float32]())
	}
	return ops
}()

// AnyOrder reports whether operands may be swapped and regrouped.
func (op *Op) AnyOrder() bool { return op.Code != NonCommutative && op.Code != SumInOrder }

// Apply sets dst[i] = a[i] op b[i]. Dst may be a or b.
func (op *Op) Apply(dst, a, b []byte) {
	if op.kernel != nil {
		op.kernel.Apply(dst, a, b)
	} else {
		op.loop.apply(op.combiner, dst, a, b)
	}
}

// Fold sets dst = (srcs[0] op srcs[1]) op …, in that order. Dst may be one of
// the one or more sources.
func (op *Op) Fold(dst []byte, srcs [][]byte) {
	switch {
	case len(srcs) == 1:
		copy(dst, srcs[0])
	case op.kernel != nil:
		op.kernel.Fold(dst, srcs)
	default:
		op.foldInTurn(dst, srcs)
	}
}

// foldInTurn is Fold for an operator that takes two sources at a time.
func (op *Op) foldInTurn(dst []byte, srcs [][]byte) {
	// A source that is dst must be read before dst is written, so those before it are folded elsewhere.
	partial, own := dst, slices.IndexFunc(srcs, func(src []byte) bool { return sys.Overlap(dst, src) })
	if own >= 2 {
		room := BorrowRoom(len(dst))
		defer ReturnRoom(room)
		partial = *room
	}
	left := srcs[0]
	for i := 1; i < len(srcs); i++ {
		if i == own {
			partial = dst
		}
		op.Apply(partial, left, srcs[i])
		left = partial
	}
}

// A looper gives bytes their type again.
type looper interface {
	apply(combiner any, dst, a, b []byte)
}

type loop[T any] struct{}

func (loop[T]) apply(combiner any, dst, a, b []byte) {
	if out := sys.Slice[T](dst); len(out) > 0 {
		combiner.(Combiner[T]).Apply(out, sys.Slice[T](a)[:len(out)], sys.Slice[T](b)[:len(out)])
	}
}
