package codec

import (
	"reflect"
	"unsafe"
)

// memoryOf returns the bytes of v, which is addressable and pointer-free.
func memoryOf(p *plan, v reflect.Value) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v.UnsafeAddr())), p.typ.Size())
}

// elementsOf returns the bytes of the pointer-free elements of the slice v.
func elementsOf(p *plan, v reflect.Value) []byte {
	return unsafe.Slice((*byte)(v.UnsafePointer()), uintptr(v.Len())*p.typ.Elem().Size())
}

// of returns field f of the addressable struct v, ready to be set.
func (f field) of(v reflect.Value) reflect.Value {
	value := v.Field(f.index)
	if !value.CanSet() { // an embedded struct whose type has an unexported name
		return reflect.NewAt(f.typ, unsafe.Pointer(value.UnsafeAddr())).Elem()
	}
	return value
}
