package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const vectorBytes = 32

func param(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

// emitPass writes op as a kernel.pass over a whole number of vectors.
func emitPass(op operator) {
	build.TEXT(op.name, build.NOSPLIT, "func(dst, a, b, c, d *byte, n int)") // avo knows no unsafe.Pointer
	dst, a, b, c, d, left := param("dst"), param("a"), param("b"), param("c"), param("d"), param("n")
	offset := build.GP64()
	build.XORQ(offset, offset)

	// emitLoop takes several vectors a round for as long as that many are left.
	emitLoop := func(name string, vectors int) {
		round := operand.U32(vectors * vectorBytes)
		at := func(base reg.Register, i int) operand.Mem {
			return operand.Mem{Base: base, Index: offset, Scale: 1, Disp: i * vectorBytes}
		}
		build.Label(name)
		build.CMPQ(left, round)
		build.JB(operand.LabelRef(name + "Done"))
		results := make([]reg.VecVirtual, vectors)
		for i := range results {
			results[i] = build.YMM()
			build.VMOVDQU(at(a, i), results[i])
			op.combine(results[i], at(b, i))
		}
		for _, optional := range []reg.Register{c, d} {
			build.TESTQ(optional, optional)
			build.JZ(operand.LabelRef(name + "Store"))
			for i := range results {
				op.combine(results[i], at(optional, i))
			}
		}
		build.Label(name + "Store")
		for i := range results {
			build.VMOVDQU(results[i], at(dst, i))
		}
		build.ADDQ(round, offset)
		build.SUBQ(round, left)
		build.JMP(operand.LabelRef(name))
		build.Label(name + "Done")
	}
	emitLoop("four", 4)
	emitLoop("one", 1)
	build.VZEROUPPER()
	build.RET()
}
