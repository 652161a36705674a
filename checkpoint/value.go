package checkpoint

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"

	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// A value is stored as encoding/json would store it, with more forms for what that cannot
// keep; docs/checkpoint.md lists them. Package json has no hook for those, nor for refusing
// what does not fit, so the value_*.go files walk the value, and leave it the leaves.
//
// Every reflect.Value in those walks is addressable.

// encodeValue refuses a value that would not come back, while the program can still do something about it.
func encodeValue(pointer reflect.Value) ([]byte, error) {
	var e encoder
	err := catch(func() error {
		if err := e.encode(pointer.Elem()); err != nil {
			return err
		}
		if !json.Valid(e.text) {
			return errTooDeep
		}
		loaded := newValue(pointer.Type().Elem())
		if err := newDecoder(string(e.text), version).decode(loaded); err != nil {
			return err
		}
		return compare(pointer.Elem(), loaded)
	})
	if err != nil {
		return nil, typed.Invalid("it cannot be stored: %v", err)
	}
	return e.text, nil
}

// decodeValue returns a new value of type t. Decoding into the old one would
// keep whatever the JSON does not mention, such as a map's other keys.
func decodeValue(t reflect.Type, encoded []byte, version int) (reflect.Value, error) {
	v := newValue(t)
	if err := catch(func() error { return newDecoder(string(encoded), version).decode(v) }); err != nil {
		return reflect.Value{}, fault.New(fault.ErrMismatch, "it does not load into %s: %v", t, err)
	}
	return v, nil
}

// catch makes an error of a panic in one of a value's methods, such as one that is promoted from a nil pointer.
func catch(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("a method panicked: %v", p)
		}
	}()
	return f()
}

func newValue(t reflect.Type) reflect.Value { return reflect.New(t).Elem() }

// addressable copies what is in a map or an interface.
func addressable(v reflect.Value) reflect.Value {
	copied := newValue(v.Type())
	copied.Set(v)
	return copied
}

// A partError is about a part of a value, which path leads to: ".Loss[3]".
type partError struct {
	path string
	err  error
}

func (e *partError) Error() string { return fmt.Sprintf("at %s: %v", e.path, e.err) }

// at puts a step before the path of an error, which must not be nil.
func at(err error, format string, step any) error {
	e, ok := err.(*partError)
	if !ok {
		e = &partError{err: err}
	}
	e.path = fmt.Sprintf("%.200s", fmt.Sprintf(format, step)+e.path) // that of a cycle has no end
	return e
}

var bigFloat = reflect.TypeFor[big.Float]()

func has[Method any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[Method]())
}

// marshalsItself reports whether package json calls a method of t to encode it. The
// method of json/v2 is found by name, since not every release of Go has its interface.
func marshalsItself(t reflect.Type) bool {
	_, v2 := reflect.PointerTo(t).MethodByName("MarshalJSONTo")
	return v2 || has[json.Marshaler](t) || has[encoding.TextMarshaler](t)
}

// unmarshalsItself is the same for decoding some JSON that starts with that byte.
func unmarshalsItself(t reflect.Type, first byte) bool {
	_, v2 := reflect.PointerTo(t).MethodByName("UnmarshalJSONFrom")
	return v2 || has[json.Unmarshaler](t) || first == '"' && has[encoding.TextUnmarshaler](t)
}

type binaryForm interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// isBinary reports whether t is a struct that only its binary form can keep, such as rand.PCG.
func isBinary(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && has[binaryForm](t) && !marshalsItself(t) && slices.ContainsFunc(slices.Collect(t.Fields()), isUnexported)
}

// isBytes reports whether t is a slice that is stored in base64.
func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !marshalsItself(t.Elem())
}
