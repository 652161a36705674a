package main

import (
	"fmt"
	"math/bits"
)

// A neonInstruction works on three 128-bit registers. Go's assembler lacks most
// of those the kernels need, so all are written as words.
type neonInstruction struct {
	mnemonic string
	opcode   uint32 // the encoding with V0 for every register
	lane     int    // in bits
}

// Each instruction is given for its narrowest lanes.
var (
	add  = neonInstruction{"add", 0x4e208400, 8}
	mul  = neonInstruction{"mul", 0x4e209c00, 8}
	smin = neonInstruction{"smin", 0x4e206c00, 8}
	smax = neonInstruction{"smax", 0x4e206400, 8}
	umin = neonInstruction{"umin", 0x6e206c00, 8}
	umax = neonInstruction{"umax", 0x6e206400, 8}
	cmgt = neonInstruction{"cmgt", 0x4e203400, 8} // signed >
	cmhi = neonInstruction{"cmhi", 0x6e203400, 8} // unsigned >

	// Unlike fminnm and fmaxnm, fmin and fmax agree with Go: a NaN wins, and -0 < 0.
	fadd = neonInstruction{"fadd", 0x4e20d400, 32}
	fmul = neonInstruction{"fmul", 0x6e20dc00, 32}
	fmin = neonInstruction{"fmin", 0x4ea0f400, 32}
	fmax = neonInstruction{"fmax", 0x4e20f400, 32}

	// These have no wider form: their size field is part of the opcode.
	and = neonInstruction{"and", 0x4e201c00, 8}
	orr = neonInstruction{"orr", 0x4ea01c00, 8}
	eor = neonInstruction{"eor", 0x6e201c00, 8}
	bit = neonInstruction{"bit", 0x6ea01c00, 8} // d takes n's bits where m's are set
	bif = neonInstruction{"bif", 0x6ee01c00, 8} // d takes n's bits where m's are clear
)

// on widens the lanes. The size field, at bit 22, counts doublings.
func (i neonInstruction) on(lane int) neonInstruction {
	doublings := uint32(bits.TrailingZeros(uint(lane / i.lane)))
	return neonInstruction{i.mnemonic, i.opcode + doublings<<22, lane}
}

// word encodes the instruction, with Arm's syntax (destination first) as a comment.
func (i neonInstruction) word(d, n, m int) string {
	lanes := map[int]string{8: "16b", 16: "8h", 32: "4s", 64: "2d"}[i.lane]
	register := func(r int) string { return fmt.Sprintf("v%d.%s", r, lanes) }
	return fmt.Sprintf("WORD $%#08x // %s %s, %s, %s",
		i.opcode|uint32(m<<16|n<<5|d), i.mnemonic, register(d), register(n), register(m))
}
