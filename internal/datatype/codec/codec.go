// Package codec turns Go values that hold pointers into bytes and back. A value
// comes back as it was, or there is an error that names the part at fault.
//
// Struct fields travel by position: the [Fingerprint] vouches for their names. Tags are
// ignored. Pointer-free parts travel as their memory. Two pointers to one object arrive as two objects, a
// slice's spare capacity stays behind, and so does a time's monotonic reading.
// An error is the one thing that may come back as less: errors.go says how.
//
// The package walks values by its own plans, and uses msgpack only to read and write
// single tokens. Gob describes its types anew in every message, and the reflection of the
// MessagePack and CBOR modules obeys tags, skips unexported fields and changes the types
// inside an interface.
package codec

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

const (
	// MaxSize is the limit on an encoded value, in bytes.
	MaxSize = min(2<<30, math.MaxInt)
	// maxDepth is the limit on nesting, which keeps the walk within a goroutine's
	// stack. A node of a linked list is two levels: the pointer and the struct.
	maxDepth = 500_000
	// pooledBytes is the largest buffer kept for the next Encode.
	pooledBytes = 64 << 10
)

// Check returns the reason why values of type t cannot travel, or nil. Encode
// may still refuse one value: a cycle, or an interface that holds an unregistered type.
func Check(t reflect.Type) error {
	_, err := planFor(t)
	return err
}

var encoders = sync.Pool{New: func() any { return newEncoder(MaxSize) }}

// Encode returns the encoding of v, which the caller owns.
func Encode[T any](v T) ([]byte, error) {
	return encode(reflect.ValueOf(&v).Elem(), false)
}

// Canonical is a slower Encode that gives the same bytes for the same contents,
// provided that their marshalers do.
func Canonical[T any](v T) ([]byte, error) {
	return encode(reflect.ValueOf(&v).Elem(), true)
}

func encode(v reflect.Value, canonical bool) ([]byte, error) {
	p, err := planFor(v.Type())
	if err != nil {
		return nil, err
	}
	e := encoders.Get().(*encoder)
	e.canonical = canonical
	if err := e.value(p, v, 0); err != nil {
		return nil, err.in("encode", p.typ)
	}
	if e.out.Cap() > pooledBytes {
		return e.out.Bytes(), nil
	}
	data := bytes.Clone(e.out.Bytes())
	e.out.Reset()
	encoders.Put(e)
	return data, nil
}

var decoders = sync.Pool{New: func() any {
	d := new(decoder)
	d.tokens = msgpack.NewDecoder(&d.in)
	return d
}}

// Decode returns the value that data encodes. The value shares no memory with data.
func Decode[T any](data []byte) (T, error) {
	var v, zero T
	if err := decode(data, reflect.ValueOf(&v).Elem()); err != nil {
		return zero, err
	}
	return v, nil
}

func decode(data []byte, v reflect.Value) error {
	p, err := planFor(v.Type())
	if err != nil {
		return err
	}
	d := decoders.Get().(*decoder)
	d.in = *bytes.NewBuffer(data)
	failure := d.value(p, v, 0)
	if failure == nil && d.in.Len() > 0 {
		failure = fail(errors.New("bytes are left over"))
	}
	d.in = bytes.Buffer{}
	decoders.Put(d)
	if failure != nil {
		return failure.in("decode", p.typ)
	}
	return nil
}
