package sys

import "unsafe"

// Bytes views the memory of s. T must be pointer-free.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

// BytesOf views the memory of *p. T must be pointer-free.
func BytesOf[T any](p *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p))
}

// Slice views b as elements of T, which must be pointer-free and aligned in b.
// For a T of no size it is empty.
func Slice[T any](b []byte) []T {
	size := int(unsafe.Sizeof(*(*T)(nil)))
	if size == 0 || len(b) < size {
		return nil
	}
	return unsafe.Slice(At[T](b), len(b)/size)
}

// At views the start of b as a T, which must be pointer-free and aligned in b.
// It panics if b is too short.
func At[T any](b []byte) *T {
	return (*T)(unsafe.Pointer(unsafe.SliceData(b[:unsafe.Sizeof(*(*T)(nil)):len(b)])))
}

// Address is where b starts.
func Address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// Overlap reports whether a and b share a byte.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		Address(a) < Address(b)+uintptr(len(b)) && Address(b) < Address(a)+uintptr(len(a))
}

// Same reports whether a and b are exactly the same memory.
func Same(a, b []byte) bool { return len(a) == len(b) && Address(a) == Address(b) }

// TypeWord identifies the dynamic type of p, more cheaply than hashing a reflect.Type.
// It is generic only because then it is inlined in generic code, whichever package instantiates that.
func TypeWord[P any](p P) uintptr {
	v := any(p)
	return *(*uintptr)(unsafe.Pointer(&v))
}

// Aligned returns n zero bytes of heap memory that start on a 128-byte boundary.
func Aligned(n int) []byte {
	const alignment = 128
	b := make([]byte, n+alignment)
	skip := int(-Address(b) % alignment)
	return b[skip : skip+n : skip+n]
}

// SliceBytes views the elements of the slice *p, which are pointer-free and of
// that size. It is for a slice whose element type is not a type parameter.
func SliceBytes[S any](p *S, elementSize int) (b []byte, count int, isNil bool) {
	header := *(*[]struct{})(unsafe.Pointer(p))
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(header))), len(header)*elementSize), len(header), header == nil
}

// SliceOf undoes SliceBytes: it views b, which is not nil, as a slice S of that many elements.
func SliceOf[S any](b []byte, count int) (s S) {
	*(*[]struct{})(unsafe.Pointer(&s)) = unsafe.Slice((*struct{})(unsafe.Pointer(unsafe.SliceData(b))), count)
	return s
}

// Elements is Slice for a b of exactly n elements. It is never nil, and has its length even if T has no size.
func Elements[T any](b []byte, n int) []T {
	if len(b) == 0 {
		return make([]T, n)
	}
	return Slice[T](b)
}

// Bits returns those of x, a number of 4 or 8 bytes.
func Bits[T any](x T) uint64 {
	if unsafe.Sizeof(x) == 4 {
		return uint64(*(*uint32)(unsafe.Pointer(&x)))
	}
	return *(*uint64)(unsafe.Pointer(&x))
}

// FromBits undoes Bits.
func FromBits[T any](bits uint64) (x T) {
	if unsafe.Sizeof(x) == 4 {
		*(*uint32)(unsafe.Pointer(&x)) = uint32(bits)
	} else {
		*(*uint64)(unsafe.Pointer(&x)) = bits
	}
	return x
}
