package codec

import (
	"reflect"
	"slices"
	"time"
)

// An interface value is preceded by its dynamic type, spelled in prefix notation
// with one byte a term: sliceCode and an element type, mapCode and two types, or
// an index into namedTypes.
const (
	sliceCode = 0xfe
	mapCode   = 0xff
	// maxSpelling is the limit on the terms in one type.
	maxSpelling = 255
)

// namedTypes are the types that every program knows by the same name.
var namedTypes = []reflect.Type{
	reflect.TypeFor[string](), reflect.TypeFor[any](), reflect.TypeFor[bool](),
	reflect.TypeFor[int](), reflect.TypeFor[float64](), reflect.TypeFor[float32](),
	reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
	reflect.TypeFor[uint8](), reflect.TypeFor[uint16](), reflect.TypeFor[uint32](), reflect.TypeFor[uint64](),
	reflect.TypeFor[uint](), reflect.TypeFor[uintptr](), reflect.TypeFor[complex64](), reflect.TypeFor[complex128](),
	reflect.TypeFor[time.Time](), reflect.TypeFor[time.Duration](),
}

// spell appends the spelling of t. It returns nil if a receiver could not rebuild t.
func spell(spelling []byte, t reflect.Type) []byte {
	switch i := slices.Index(namedTypes, t); {
	case len(spelling) == maxSpelling:
		return nil
	case i >= 0:
		return append(spelling, byte(i))
	case t.Name() != "":
		return nil
	case t.Kind() == reflect.Slice:
		return spell(append(spelling, sliceCode), t.Elem())
	case t.Kind() == reflect.Map:
		if spelling = spell(append(spelling, mapCode), t.Key()); spelling != nil {
			return spell(spelling, t.Elem())
		}
	}
	return nil
}

// parseType returns the type that spelling starts with, or nil, and what follows it.
func parseType(spelling []byte) (t reflect.Type, rest []byte) {
	if len(spelling) == 0 || len(spelling) > maxSpelling {
		return nil, nil
	}
	switch code, rest := spelling[0], spelling[1:]; {
	case int(code) < len(namedTypes):
		return namedTypes[code], rest
	case code == sliceCode:
		if elem, rest := parseType(rest); elem != nil {
			return reflect.SliceOf(elem), rest
		}
	case code == mapCode:
		key, rest := parseType(rest)
		if elem, rest := parseType(rest); elem != nil && key.Comparable() {
			return reflect.MapOf(key, elem), rest
		}
	}
	return nil, nil
}
