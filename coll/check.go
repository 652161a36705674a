package coll

import (
	"cmp"
	"slices"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/collective"
	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/sys"
)

// rankOf and sizeOf let a call check its arguments before it finds that c is nil.

func rankOf(c *comm.Comm) int {
	if c == nil {
		return 0
	}
	return c.Rank()
}

func sizeOf(c *comm.Comm) int {
	if c == nil {
		return 1
	}
	return c.Size()
}

// checkBlocks checks that whole is one part for each rank, and that part is
// either apart from it or the block numbered shared.
func checkBlocks[T any](c *comm.Comm, wholeName string, whole []T, partName string, part []T, shared int) error {
	size := sizeOf(c)
	if len(whole) != size*len(part) {
		return typed.Invalid("len(%s) is %d; it must be %d, which is %d ranks × len(%s)", wholeName, len(whole), size*len(part), size, partName)
	}
	if b := sys.Bytes(part); sys.Overlap(sys.Bytes(whole), b) && (uint(shared) >= uint(size) || !sys.Same(blockOf(whole, shared, len(part)), b)) {
		return typed.Invalid("%s overlaps %s without being this rank's block of it", partName, wholeName)
	}
	return nil
}

// checkReduceScatter lets dst be any block of src.
func checkReduceScatter[T any](c *comm.Comm, dst, src []T) error {
	shared := rankOf(c)
	if out, in := sys.Bytes(dst), sys.Bytes(src); sys.Overlap(out, in) {
		shared = int(sys.Address(out)-sys.Address(in)) / len(out)
	}
	return checkBlocks(c, "src", src, "dst", dst, shared)
}

func checkAlltoall[T any](c *comm.Comm, dst, src []T) error {
	if len(src)%sizeOf(c) != 0 {
		return typed.Invalid("len(src) is %d, which %d ranks cannot share equally", len(src), sizeOf(c))
	}
	return typed.CheckAlike(dst, src)
}

func checkOneEach(x *collective.Context, name string, length int) error {
	if length != x.Size() {
		return typed.Invalid("len(%s) is %d; it must be %d, one for each rank", name, length, x.Size())
	}
	return nil
}

// checkParts checks that parts has one for each rank, and this rank's as long as own.
func checkParts[T any](x *collective.Context, name string, parts [][]T, own []T) error {
	if err := checkOneEach(x, name, len(parts)); err != nil {
		return err
	}
	if rank := x.Rank(); len(parts[rank]) != len(own) {
		return typed.Invalid("len(%s[%d]) is %d, but this rank's own part has %d", name, rank, len(parts[rank]), len(own))
	}
	return nil
}

// written holds the non-empty parts that a call writes, in order of address.
type written [][]byte

func compareStarts(a, b []byte) int { return cmp.Compare(sys.Address(a), sys.Address(b)) }

// sortWritten fails if the parts overlap. The caller clears the result, so
// that it does not keep them alive.
func sortWritten[T any](x *collective.Context, parts [][]T) (written, error) {
	w := x.Parts(collective.Arguments, len(parts))[:0]
	for _, part := range parts {
		if b := sys.Bytes(part); len(b) > 0 {
			w = append(w, b)
		}
	}
	slices.SortFunc(w, compareStarts)
	for i := 1; i < len(w); i++ {
		if sys.Overlap(w[i-1], w[i]) {
			return w, typed.Invalid("two parts of dst overlap")
		}
	}
	return w, nil
}

// checkRead fails if src overlaps what is written, other than by being inPlace.
func (w written) checkRead(src, inPlace []byte) error {
	i, _ := slices.BinarySearchFunc(w, src, compareStarts)
	if !sys.Same(src, inPlace) && (i > 0 && sys.Overlap(w[i-1], src) || i < len(w) && sys.Overlap(w[i], src)) {
		return errOverlap
	}
	return nil
}

var errOverlap = typed.Invalid("src and dst overlap other than in one rank's whole part")

// ascending returns the range of memory from the first of the parts to the last,
// if each lies after the one before, as they do when cut from one buffer.
func ascending[T any](parts [][]T) (start, end uintptr, ok bool) {
	for _, part := range parts {
		if b := sys.Bytes(part); len(b) > 0 {
			if sys.Address(b) < end {
				return 0, 0, false
			}
			if end == 0 {
				start = sys.Address(b)
			}
			end = sys.Address(b) + uintptr(len(b))
		}
	}
	return start, end, true
}

// outside reports whether b has no byte from start up to end.
func outside(b []byte, start, end uintptr) bool {
	return sys.Address(b) >= end || sys.Address(b)+uintptr(len(b)) <= start
}

func checkGathered[T any](x *collective.Context, dst [][]T, src []T) error {
	if err := checkParts(x, "dst", dst, src); err != nil {
		return err
	}
	in, own := sys.Bytes(src), sys.Bytes(dst[x.Rank()])
	if start, end, ok := ascending(dst); ok && (outside(in, start, end) || sys.Same(in, own)) {
		return nil
	}
	w, err := sortWritten(x, dst)
	defer clear(w)
	if err != nil {
		return err
	}
	return w.checkRead(in, own)
}

func checkScattered[T any](x *collective.Context, dst []T, src [][]T) error {
	if err := checkParts(x, "src", src, dst); err != nil {
		return err
	}
	out := sys.Bytes(dst)
	if sys.Same(out, sys.Bytes(src[x.Rank()])) {
		return nil // nothing is written
	}
	if slices.ContainsFunc(src, func(part []T) bool { return sys.Overlap(out, sys.Bytes(part)) }) {
		return errOverlap
	}
	return nil
}

// checkReduced is checkScattered for a dst that is written even if it is this rank's own part.
func checkReduced[T any](x *collective.Context, dst []T, src [][]T) error {
	if err := checkParts(x, "src", src, dst); err != nil {
		return err
	}
	out := sys.Bytes(dst)
	for rank, part := range src {
		if in := sys.Bytes(part); sys.Overlap(out, in) && (rank != x.Rank() || !sys.Same(out, in)) {
			return errOverlap
		}
	}
	return nil
}

func checkExchanged[T any](x *collective.Context, dst, src [][]T) error {
	if err := checkOneEach(x, "src", len(src)); err != nil {
		return err
	}
	if err := checkParts(x, "dst", dst, src[x.Rank()]); err != nil {
		return err
	}
	start, end, apart := ascending(dst)
	for _, part := range src {
		apart = apart && outside(sys.Bytes(part), start, end)
	}
	if apart {
		return nil
	}
	w, err := sortWritten(x, dst)
	defer clear(w)
	for rank := 0; err == nil && rank < len(src); rank++ {
		err = w.checkRead(sys.Bytes(src[rank]), sys.Bytes(dst[rank]))
	}
	return err
}
