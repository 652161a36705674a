package main

import (
	"fmt"
	"strings"
)

// Vector i of a round has its result in register i, its next operand in
// i+neonOperand and a temporary in i+neonScratch.
const neonOperand, neonScratch = 4, 16

// A neonRound combines several 16-byte vectors from each source.
type neonRound struct {
	neonOperator
	Label   string
	vectors int
}

// Rounds lists a pass's loops, widest first. The last takes kernel.vectorBytes.
func (op neonOperator) Rounds() []neonRound {
	return []neonRound{{op, "four", 4}, {op, "two", 2}}
}

func (r neonRound) Bytes() int       { return 16 * r.vectors }
func (r neonRound) Results() string  { return r.registers(0) }
func (r neonRound) Operands() string { return r.registers(neonOperand) }

func (r neonRound) registers(first int) string {
	var names []string
	for i := range r.vectors {
		names = append(names, fmt.Sprintf("V%d.B16", first+i))
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// Combine returns the instructions that fold the operands into the results.
func (r neonRound) Combine() string {
	var lines []string
	for i := range r.vectors {
		lines = append(lines, r.combine(i, i+neonOperand)...)
	}
	return strings.Join(lines, "\n\t")
}

// neonPasses writes each operator as a kernel.pass. Only a load advances a
// source, so a nil one stays nil. Vectors of bytes need no alignment.
const neonPasses = generated + `
#include "textflag.h"
{{range .}}
// func {{.Name}}(dst, a, b, c, d unsafe.Pointer, n int)
TEXT ·{{.Name}}(SB), NOSPLIT, $0-48
	MOVD dst+0(FP), R0
	MOVD a+8(FP), R1
	MOVD b+16(FP), R2
	MOVD c+24(FP), R3
	MOVD d+32(FP), R4
	MOVD n+40(FP), R5
{{range .Rounds}}
{{.Label}}:
	CMP ${{.Bytes}}, R5
	BLO {{.Label}}Done
	VLD1.P {{.Bytes}}(R1), {{.Results}}
	VLD1.P {{.Bytes}}(R2), {{.Operands}}
	{{.Combine}}
	CBZ R3, {{.Label}}Store
	VLD1.P {{.Bytes}}(R3), {{.Operands}}
	{{.Combine}}
	CBZ R4, {{.Label}}Store
	VLD1.P {{.Bytes}}(R4), {{.Operands}}
	{{.Combine}}

{{.Label}}Store:
	VST1.P {{.Results}}, {{.Bytes}}(R0)
	SUB ${{.Bytes}}, R5
	B {{.Label}}

{{.Label}}Done:
{{- end}}
	RET
{{end}}`
