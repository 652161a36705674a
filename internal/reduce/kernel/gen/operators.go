package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An operator is a named way to combine vectors.
type operator struct {
	name    string
	combine combiner
}

// A combiner emits result = result op next.
type combiner func(result reg.VecVirtual, next operand.Op)

// An instruction takes two sources, then its destination.
type instruction func(...operand.Op)

// fixed adapts the instructions that avo gives exactly three operands.
func fixed(f func(a, b, dst operand.Op)) instruction {
	return func(ops ...operand.Op) { f(ops[0], ops[1], ops[2]) }
}

var operators = []operator{
	{"sum8", single(build.VPADDB)},
	{"sum16", single(build.VPADDW)},
	{"sum32", single(build.VPADDD)},
	{"sum64", single(build.VPADDQ)},
	{"sumFloat32", single(build.VADDPS)},
	{"sumFloat64", single(build.VADDPD)},

	{"prod16", single(build.VPMULLW)},
	{"prod32", single(build.VPMULLD)},
	{"prod64", prod64},
	{"prodFloat32", single(build.VMULPS)},
	{"prodFloat64", single(build.VMULPD)},

	{"minInt8", single(build.VPMINSB)},
	{"minInt16", single(build.VPMINSW)},
	{"minInt32", single(build.VPMINSD)},
	{"minInt64", pick64(smaller, signed)},
	{"minUint8", single(build.VPMINUB)},
	{"minUint16", single(build.VPMINUW)},
	{"minUint32", single(build.VPMINUD)},
	{"minUint64", pick64(smaller, unsigned)},
	{"minFloat32", floatMin(build.VMINPS)},
	{"minFloat64", floatMin(build.VMINPD)},

	{"maxInt8", single(build.VPMAXSB)},
	{"maxInt16", single(build.VPMAXSW)},
	{"maxInt32", single(build.VPMAXSD)},
	{"maxInt64", pick64(larger, signed)},
	{"maxUint8", single(build.VPMAXUB)},
	{"maxUint16", single(build.VPMAXUW)},
	{"maxUint32", single(build.VPMAXUD)},
	{"maxUint64", pick64(larger, unsigned)},
	{"maxFloat32", floatMax(build.VMAXPS, build.VCMPPS)},
	{"maxFloat64", floatMax(build.VMAXPD, build.VCMPPD)},

	{"andBits", single(fixed(build.VPAND))},
	{"orBits", single(fixed(build.VPOR))},
	{"xorBits", single(fixed(build.VPXOR))},
}

func single(op instruction) combiner {
	return func(result reg.VecVirtual, next operand.Op) { op(next, result, result) }
}

func load(m operand.Op) reg.VecVirtual {
	v := build.YMM()
	build.VMOVDQU(m, v)
	return v
}

// floatMin agrees with Go's min. Given a NaN or two zeros the instruction returns
// one fixed operand, so it runs both ways round: OR keeps a NaN and prefers -0.
func floatMin(op instruction) combiner {
	return func(x reg.VecVirtual, next operand.Op) {
		y, swapped := load(next), build.YMM()
		op(x, y, swapped)
		op(y, x, x)
		build.VORPS(swapped, x, x)
	}
}

// unordered is the comparison that holds where either operand is a NaN.
const unordered = operand.U8(3)

// floatMax agrees with Go's max. AND prefers +0 but can spoil a NaN, so unordered
// lanes are then set to all ones, which is a NaN.
func floatMax(op, compare instruction) combiner {
	return func(x reg.VecVirtual, next operand.Op) {
		y, swapped, nan := load(next), build.YMM(), build.YMM()
		compare(unordered, x, y, nan)
		op(x, y, swapped)
		op(y, x, x)
		build.VANDPS(swapped, x, x)
		build.VORPS(nan, x, x)
	}
}

const (
	smaller, larger  = false, true
	signed, unsigned = false, true
)

// pick64 compares and blends, since AVX2 has no 64-bit minimum or maximum. The
// blend looks only at the top bit of each lane of its mask.
func pick64(wantLarger, isUnsigned bool) combiner {
	return func(x reg.VecVirtual, next operand.Op) {
		y, xIsLarger := load(next), build.YMM()
		build.VPCMPGTQ(y, x, xIsLarger)
		if isUnsigned { // the signed answer is wrong just when the top bits differ
			build.VPXOR(x, xIsLarger, xIsLarger)
			build.VPXOR(y, xIsLarger, xIsLarger)
		}
		if wantLarger {
			build.VBLENDVPD(xIsLarger, x, y, x)
		} else {
			build.VBLENDVPD(xIsLarger, y, x, x)
		}
	}
}

// prod64 multiplies by 32-bit halves: low×low + (high×low + low×high)<<32.
func prod64(x reg.VecVirtual, next operand.Op) {
	const half = operand.U8(32)
	y, cross, other := load(next), build.YMM(), build.YMM()
	build.VPSRLQ(half, x, cross)
	build.VPMULUDQ(y, cross, cross)
	build.VPSRLQ(half, y, other)
	build.VPMULUDQ(x, other, other)
	build.VPADDQ(other, cross, cross)
	build.VPSLLQ(half, cross, cross)
	build.VPMULUDQ(y, x, x)
	build.VPADDQ(cross, x, x)
}
