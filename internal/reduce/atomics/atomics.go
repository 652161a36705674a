// Package atomics changes numbers that other processes may be changing too. Every rank
// goes through it, for itself and for other hosts, so each element changes atomically.
//
// Numbers travel as their bits. Memory must start with an aligned element.
package atomics

import (
	"encoding/binary"
	"math"
	"reflect"
	"sync/atomic"

	"github.com/shmcomm/shmcomm/internal/sys"
)

// A Kind is a kind of number. Signed and unsigned integers add alike.
type Kind uint8

// The order is part of the wire format.
const (
	None Kind = iota
	Int32
	Int64
	Float32
	Float64
)

// KindOf returns None for a type that is none of them.
func KindOf(t reflect.Type) Kind {
	switch kind := t.Kind(); {
	case kind == reflect.Float32:
		return Float32
	case kind == reflect.Float64:
		return Float64
	case kind < reflect.Int || kind > reflect.Uintptr || t.Size() < 4:
		return None
	case t.Size() == 4:
		return Int32
	}
	return Int64
}

// Size is that of an element, in bytes.
func (k Kind) Size() int {
	if k == Int32 || k == Float32 {
		return 4
	}
	return 8
}

// Add adds delta to the first element of memory, and returns what that was.
func (k Kind) Add(memory []byte, delta uint64) (old uint64) {
	switch k {
	case Int32:
		return uint64(sys.At[atomic.Uint32](memory).Add(uint32(delta)) - uint32(delta))
	case Int64:
		return sys.At[atomic.Uint64](memory).Add(delta) - delta
	case Float32:
		for word := sys.At[atomic.Uint32](memory); ; {
			old := word.Load()
			if word.CompareAndSwap(old, math.Float32bits(math.Float32frombits(old)+math.Float32frombits(uint32(delta)))) {
				return uint64(old)
			}
		}
	}
	for word := sys.At[atomic.Uint64](memory); ; {
		old := word.Load()
		if word.CompareAndSwap(old, math.Float64bits(math.Float64frombits(old)+math.Float64frombits(delta))) {
			return old
		}
	}
}

// CompareAndSwap sets the first element of memory to new if it has old's bits, and returns what it was.
func (k Kind) CompareAndSwap(memory []byte, old, new uint64) (found uint64) {
	if k.Size() == 4 {
		return uint64(swapIf(sys.At[atomic.Uint32](memory), uint32(old), uint32(new)))
	}
	return swapIf(sys.At[atomic.Uint64](memory), old, new)
}

func swapIf[T comparable, W interface {
	Load() T
	CompareAndSwap(old, new T) bool
}](word W, old, new T) T {
	for {
		if found := word.Load(); found != old || word.CompareAndSwap(old, new) {
			return found
		}
	}
}

// Accumulate adds each element of src, which need not be aligned, to that of memory.
func (k Kind) Accumulate(memory, src []byte) {
	for i := 0; i < len(src); i += k.Size() {
		k.Add(memory[i:], k.bits(src[i:]))
	}
}

// bits returns those of the first element of b, which need not be aligned.
func (k Kind) bits(b []byte) uint64 {
	if k.Size() == 4 {
		return uint64(binary.NativeEndian.Uint32(b))
	}
	return binary.NativeEndian.Uint64(b)
}
