package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A pair holds one vector of halves as float32s, in an order that only its format knows.
type pair [2]reg.VecVirtual

// A halfFormat emits the moves between halves in memory and registers. Its
// constructor emits the constants that those need.
type halfFormat interface {
	load(from operand.Mem) pair
	// store may assume that a NaN's payload came from halves. If exact is set, it may
	// have any, but the numbers need no rounding.
	store(p pair, exact bool, to operand.Mem)
	// widen and narrow keep the order, and take any value.
	widen(from operand.Mem) reg.VecVirtual
	narrow(x reg.VecVirtual, to operand.Mem)
}

var halfFormats = []struct {
	name string
	make func() halfFormat
}{{"F16", func() halfFormat { return float16{} }}, {"BF16", newBFloat16}}

type halfOperator struct {
	name    string
	combine combiner
	exact   bool // its result is one of the operands, or any NaN
}

var halfOperators = []halfOperator{
	{"sum", single(build.VADDPS), false},
	{"prod", single(build.VMULPS), false},
	{"min", floatMin(build.VMINPS), true},
	{"max", floatMax(build.VMAXPS, build.VCMPPS), true},
}

// emitHalves returns the declarations of what it wrote.
func emitHalves() (declared []string) {
	for _, format := range halfFormats {
		for _, op := range halfOperators {
			emitHalfPass(op.name+format.name, op, format.make)
			declared = append(declared, op.name+format.name+"(dst, srcs unsafe.Pointer, count, offset, end int)")
		}
		emitConversion("widen"+format.name, format.make, 4, 2, func(f halfFormat, dst, src operand.Mem) { build.VMOVDQU(f.widen(src), dst) })
		emitConversion("narrow"+format.name, format.make, 2, 4, func(f halfFormat, dst, src operand.Mem) { f.narrow(load(src), dst) })
		for _, way := range []string{"widen", "narrow"} {
			declared = append(declared, fmt.Sprintf("%s%s(dst, src unsafe.Pointer, count int)", way, format.name))
		}
	}
	return declared
}

// emitHalfPass writes a kernel.halfPass, for two or more sources.
func emitHalfPass(name string, op halfOperator, makeFormat func() halfFormat) {
	const sliceBytes = 24
	build.TEXT(name, build.NOSPLIT, "func(dst, srcs *byte, count, offset, end int)")
	dst, srcs, pastLast, offset, end := param("dst"), param("srcs"), param("count"), param("offset"), param("end")
	build.IMUL3Q(operand.U32(sliceBytes), pastLast, pastLast)
	build.ADDQ(srcs, pastLast)
	format, slice, data := makeFormat(), build.GP64(), build.GP64()
	next := func() pair {
		build.MOVQ(operand.Mem{Base: slice}, data)
		build.ADDQ(operand.U8(sliceBytes), slice)
		return format.load(operand.Mem{Base: data, Index: offset, Scale: 1})
	}

	build.Label("vector")
	build.MOVQ(srcs, slice)
	result := next()
	build.Label("source")
	for i, x := range next() {
		op.combine(result[i], x)
	}
	build.CMPQ(slice, pastLast)
	build.JB(operand.LabelRef("source"))
	format.store(result, op.exact, operand.Mem{Base: dst, Index: offset, Scale: 1})
	build.ADDQ(operand.U8(vectorBytes), offset)
	build.CMPQ(offset, end)
	build.JB(operand.LabelRef("vector"))
	build.VZEROUPPER()
	build.RET()
}

// emitConversion writes a kernel.conversion between elements of those sizes.
func emitConversion(name string, makeFormat func() halfFormat, dstSize, srcSize uint8, convert func(f halfFormat, dst, src operand.Mem)) {
	build.TEXT(name, build.NOSPLIT, "func(dst, src *byte, count int)")
	dst, src, count, i, format := param("dst"), param("src"), param("count"), build.GP64(), makeFormat()
	build.XORQ(i, i)
	build.Label("vector")
	convert(format, operand.Mem{Base: dst, Index: i, Scale: dstSize}, operand.Mem{Base: src, Index: i, Scale: srcSize})
	build.ADDQ(operand.U8(vectorBytes/4), i)
	build.CMPQ(i, count)
	build.JB(operand.LabelRef("vector"))
	build.VZEROUPPER()
	build.RET()
}

// float16 has instructions of its own, those of F16C.
type float16 struct{}

func (f float16) load(from operand.Mem) pair {
	return pair{f.widen(from), f.widen(from.Offset(vectorBytes / 2))}
}

func (f float16) store(p pair, _ bool, to operand.Mem) {
	f.narrow(p[0], to)
	f.narrow(p[1], to.Offset(vectorBytes/2))
}

func (float16) widen(from operand.Mem) reg.VecVirtual {
	x := build.YMM()
	build.VCVTPH2PS(from, x)
	return x
}

func (float16) narrow(x reg.VecVirtual, to operand.Mem) {
	const toNearestEven = operand.U8(0)
	build.VCVTPS2PH(toNearestEven, x, to)
}

// bfloat16 is shifts and masks. A pair is the even elements, then the odd ones.
type bfloat16 struct{ upperHalf, one, underHalf reg.VecVirtual }

func newBFloat16() halfFormat { return bfloat16{constant(0xffff0000), constant(1), constant(0x7fff)} }

func constant(value uint32) reg.VecVirtual {
	word, x := build.GP32(), build.YMM()
	build.MOVL(operand.U32(value), word)
	build.VMOVD(word, x.AsX())
	build.VPBROADCASTD(x.AsX(), x)
	return x
}

const halfBits = operand.U8(16)

func (f bfloat16) load(from operand.Mem) pair {
	even, odd := build.YMM(), load(from)
	build.VPSLLD(halfBits, odd, even)
	build.VPAND(f.upperHalf, odd, odd)
	return pair{even, odd}
}

// round leaves each result in the upper half of its lane. It may spoil a NaN whose lower half is not 0.
func (f bfloat16) round(x reg.VecVirtual) reg.VecVirtual {
	rounded := build.YMM()
	build.VPSRLD(halfBits, x, rounded)
	build.VPAND(f.one, rounded, rounded)
	build.VPADDD(f.underHalf, rounded, rounded)
	build.VPADDD(x, rounded, rounded)
	return rounded
}

func (f bfloat16) store(p pair, exact bool, to operand.Mem) {
	const oddWords = operand.U8(0xaa)
	if !exact {
		p = pair{f.round(p[0]), f.round(p[1])}
	}
	build.VPSRLD(halfBits, p[0], p[0])
	build.VPBLENDW(oddWords, p[1], p[0], p[0])
	build.VMOVDQU(p[0], to)
}

func (bfloat16) widen(from operand.Mem) reg.VecVirtual {
	x := build.YMM()
	build.VPMOVZXWD(from, x)
	build.VPSLLD(halfBits, x, x)
	return x
}

func (f bfloat16) narrow(x reg.VecVirtual, to operand.Mem) {
	const quietBit = operand.U8(22)
	rounded, nan, quiet, upper := f.round(x), build.YMM(), build.YMM(), build.XMM()
	build.VCMPPS(unordered, x, x, nan)
	build.VPSLLD(quietBit, f.one, quiet)
	build.VPOR(quiet, x, x)
	build.VBLENDVPS(nan, x, rounded, x)
	build.VPSRLD(halfBits, x, x)
	build.VEXTRACTI128(operand.U8(1), x, upper)
	build.VPACKUSDW(upper, x.AsX(), upper)
	build.VMOVDQU(upper, to)
}
