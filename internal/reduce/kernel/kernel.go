// Package kernel combines arrays of numbers element by element. It is the
// arithmetic inside every reduction.
//
// A kernel works on bytes of any alignment. It uses AVX2 or NEON where the
// processor has it and unrolled Go elsewhere; all give the same bits, NaN
// payloads aside.
package kernel

//go:generate go run -C gen . -out ../avx2_amd64.s

import "unsafe"

const (
	// passSources is how many sources one pass reads.
	passSources = 4
	// vectorBytes is the unit of a wide pass. Every element size divides it.
	vectorBytes = 32
	// wideFrom is the length at which a call into assembly starts to pay.
	wideFrom = 64
	// wideLimit bounds one wide pass, because assembly cannot be preempted.
	wideLimit = 256 << 10
	// blockBytes keeps a partial result in the first-level cache between passes.
	blockBytes = 4 << 10
)

// A pass stores ((a op b) op c) op d in dst, over n bytes. Either d, or both c
// and d, may be nil. It reads an element from every source before it writes
// that element, so dst may be any of them.
type pass func(dst, a, b, c, d unsafe.Pointer, n int)

// A Kernel is one operator on one element type.
type Kernel struct {
	loop pass // takes any whole number of elements
	wide pass // takes whole vectors only; nil if loop is the best there is

	half *halfKernel // if set, it takes the place of both
}

// Apply sets dst[i] = a[i] op b[i]. The three must be of equal length, and dst
// may be exactly a or b.
func (k *Kernel) Apply(dst, a, b []byte) {
	n := len(dst)
	if len(a) != n || len(b) != n {
		panic(unequalLengths)
	}
	switch {
	case k.half != nil:
		k.half.apply(dst, a, b)
	case n < wideFrom:
		k.loop(start(dst), start(a), start(b), nil, nil, n)
	default:
		k.run(start(dst), start(a), start(b), nil, nil, n)
	}
}

// Fold sets dst = ((srcs[0] op srcs[1]) op srcs[2])…, strictly in that order.
// It needs two or more sources, each as long as dst, and dst may be exactly any
// one of them.
func (k *Kernel) Fold(dst []byte, srcs [][]byte) {
	readLate := false // whether dst is a source that the first pass does not read
	for i, src := range srcs {
		if len(src) != len(dst) {
			panic(unequalLengths)
		}
		readLate = readLate || i >= passSources && start(src) == start(dst)
	}
	switch {
	case len(dst) == 0:
	case k.half != nil:
		k.half.fold(dst, srcs)
	case len(srcs) <= passSources:
		k.run(start(dst), start(srcs[0]), start(srcs[1]), source(srcs, 2, 0), source(srcs, 3, 0), len(dst))
	case !readLate:
		k.foldBlocks(dst, srcs, nil)
	case len(dst) <= wideFrom:
		var scratch [wideFrom]byte // small, since Go clears it and the input is short
		k.foldBlocks(dst, srcs, onStack(scratch[:]))
	default:
		k.foldAside(dst, srcs)
	}
}

const unequalLengths = "kernel: slices of unequal length"

// foldAside is a function of its own to keep the block out of Fold's frame.
//
//go:noinline
func (k *Kernel) foldAside(dst []byte, srcs [][]byte) {
	var scratch [blockBytes]byte
	k.foldBlocks(dst, srcs, onStack(scratch[:]))
}

// foldBlocks takes one block at a time through several passes. Partial results
// go to scratch, or to dst if scratch is nil.
func (k *Kernel) foldBlocks(dst []byte, srcs [][]byte, scratch unsafe.Pointer) {
	for offset := 0; offset < len(dst); offset += blockBytes {
		n := min(blockBytes, len(dst)-offset)
		partial := source(srcs, 0, offset)
		for next := 1; next < len(srcs); next += passSources - 1 {
			out := scratch
			if last := len(srcs)-next < passSources; last || scratch == nil {
				out = start(dst[offset:])
			}
			k.run(out, partial, source(srcs, next, offset), source(srcs, next+1, offset), source(srcs, next+2, offset), n)
			partial = out
		}
	}
}

// run is a pass of any length: wide as far as it can be, with the loop for the rest.
func (k *Kernel) run(dst, a, b, c, d unsafe.Pointer, n int) {
	for k.wide != nil && n >= wideFrom {
		step := min(n&^(vectorBytes-1), wideLimit)
		k.wide(dst, a, b, c, d, step)
		if n -= step; n == 0 {
			return // a pointer past the end of its object would mislead the collector
		}
		dst, a, b = unsafe.Add(dst, step), unsafe.Add(a, step), unsafe.Add(b, step)
		if c != nil {
			c = unsafe.Add(c, step)
		}
		if d != nil {
			d = unsafe.Add(d, step)
		}
	}
	k.loop(dst, a, b, c, d, n)
}

func start(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

// source returns the address of srcs[i][offset], or nil if there is no source i.
func source(srcs [][]byte, i, offset int) unsafe.Pointer {
	if i >= len(srcs) {
		return nil
	}
	return unsafe.Pointer(&srcs[i][offset])
}

// onStack returns the start of b without moving b to the heap. The compiler
// assumes that a function value keeps its arguments, but no pass does.
//
//go:nosplit
func onStack(b []byte) unsafe.Pointer {
	address := uintptr(start(b))
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

// at returns the T that lies offset bytes past p. Unlike a slice, it needs no
// checks, which would cost more than a short pass does.
func at[T any](p unsafe.Pointer, offset int) *T { return (*T)(unsafe.Add(p, offset)) }
