package main

// A neonOperator is a named way to combine NEON vectors.
type neonOperator struct {
	Name    string
	combine neonCombiner
}

// A neonCombiner returns the instructions for x = x op y, given register numbers.
type neonCombiner func(x, y int) []string

// NEON cannot multiply 64-bit integers, and doing it by halves takes more
// instructions for a vector's two lanes than the Go loop needs.
var neonOperators = []neonOperator{
	{"sum8", add.on(8).combine},
	{"sum16", add.on(16).combine},
	{"sum32", add.on(32).combine},
	{"sum64", add.on(64).combine},
	{"sumFloat32", fadd.on(32).combine},
	{"sumFloat64", fadd.on(64).combine},

	{"prod8", mul.on(8).combine},
	{"prod16", mul.on(16).combine},
	{"prod32", mul.on(32).combine},
	{"prodFloat32", fmul.on(32).combine},
	{"prodFloat64", fmul.on(64).combine},

	{"minInt8", smin.on(8).combine},
	{"minInt16", smin.on(16).combine},
	{"minInt32", smin.on(32).combine},
	{"minInt64", neonPick64(cmgt, bit)},
	{"minUint8", umin.on(8).combine},
	{"minUint16", umin.on(16).combine},
	{"minUint32", umin.on(32).combine},
	{"minUint64", neonPick64(cmhi, bit)},
	{"minFloat32", fmin.on(32).combine},
	{"minFloat64", fmin.on(64).combine},

	{"maxInt8", smax.on(8).combine},
	{"maxInt16", smax.on(16).combine},
	{"maxInt32", smax.on(32).combine},
	{"maxInt64", neonPick64(cmgt, bif)},
	{"maxUint8", umax.on(8).combine},
	{"maxUint16", umax.on(16).combine},
	{"maxUint32", umax.on(32).combine},
	{"maxUint64", neonPick64(cmhi, bif)},
	{"maxFloat32", fmax.on(32).combine},
	{"maxFloat64", fmax.on(64).combine},

	{"andBits", and.combine},
	{"orBits", orr.combine},
	{"xorBits", eor.combine},
}

// combine is the neonCombiner of an operator that takes one instruction.
func (i neonInstruction) combine(x, y int) []string { return []string{i.word(x, x, y)} }

// neonPick64 compares and inserts, since NEON has no 64-bit minimum or maximum.
func neonPick64(greater, insert neonInstruction) neonCombiner {
	return func(x, y int) []string {
		xIsLarger := x + neonScratch
		return []string{greater.on(64).word(xIsLarger, x, y), insert.word(x, y, xIsLarger)}
	}
}
