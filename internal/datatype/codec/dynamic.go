package codec

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"time"
)

// An interface value is preceded by its dynamic type, spelled in prefix notation.
// Each term starts with one of these codes, or is an index into builtIn.
const (
	errorCode      = 0xfb // alone: what follows is an error; see errors.go
	registeredCode = 0xfc // a fingerprint in 8 bytes, the length of a name in 4, and the name
	pointerCode    = 0xfd // and a type
	sliceCode      = 0xfe // and a type
	mapCode        = 0xff // and two types

	// maxNesting is the limit on pointers, slices and maps within one another in one type.
	maxNesting = 255
)

// builtIn are the types that every program knows without registering them.
var builtIn = []reflect.Type{
	reflect.TypeFor[string](), reflect.TypeFor[any](), reflect.TypeFor[bool](),
	reflect.TypeFor[int](), reflect.TypeFor[float64](), reflect.TypeFor[float32](),
	reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
	reflect.TypeFor[uint8](), reflect.TypeFor[uint16](), reflect.TypeFor[uint32](), reflect.TypeFor[uint64](),
	reflect.TypeFor[uint](), reflect.TypeFor[uintptr](), reflect.TypeFor[complex64](), reflect.TypeFor[complex128](),
	reflect.TypeFor[time.Time](), reflect.TypeFor[time.Duration](), reflect.TypeFor[error](),
}

// partsOf returns the types that must be registered for t to be spelled.
func partsOf(t reflect.Type) []reflect.Type {
	switch {
	case slices.Contains(builtIn, t):
		return nil
	case t.Name() != "":
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice:
		return partsOf(t.Elem())
	case t.Kind() == reflect.Map:
		return append(partsOf(t.Key()), partsOf(t.Elem())...)
	}
	return []reflect.Type{t}
}

// spell appends the spelling of t. If a part of t is not registered, it returns that instead.
func spell(spelling []byte, t reflect.Type) (_ []byte, missing reflect.Type) {
	switch i := slices.Index(builtIn, t); {
	case i >= 0:
		return append(spelling, byte(i)), nil
	case t.Name() != "":
	case t.Kind() == reflect.Pointer:
		return spell(append(spelling, pointerCode), t.Elem())
	case t.Kind() == reflect.Slice:
		return spell(append(spelling, sliceCode), t.Elem())
	case t.Kind() == reflect.Map:
		if spelling, missing = spell(append(spelling, mapCode), t.Key()); missing != nil {
			return nil, missing
		}
		return spell(spelling, t.Elem())
	}
	registered, ok := registry.names.Load(t)
	if !ok {
		return nil, t
	}
	name := registered.(string)
	spelling = binary.LittleEndian.AppendUint64(append(spelling, registeredCode), plannedFor(t).fingerprint())
	return append(binary.LittleEndian.AppendUint32(spelling, uint32(len(name))), name...), nil
}

// parseType returns the type that spelling starts with, and what follows it.
func parseType(spelling []byte, nesting int) (t reflect.Type, rest []byte, err error) {
	if len(spelling) == 0 || nesting > maxNesting {
		return nil, nil, errDamaged
	}
	code, rest := spelling[0], spelling[1:]
	switch {
	case int(code) < len(builtIn):
		return builtIn[code], rest, nil
	case code == registeredCode:
		return parseRegistered(rest)
	case code < pointerCode:
		return nil, nil, errDamaged
	}
	first, rest, err := parseType(rest, nesting+1)
	switch {
	case err != nil:
		return nil, nil, err
	case code == pointerCode:
		return reflect.PointerTo(first), rest, nil
	case code == sliceCode:
		return reflect.SliceOf(first), rest, nil
	case !first.Comparable():
		return nil, nil, errDamaged
	}
	elem, rest, err := parseType(rest, nesting+1)
	if err != nil {
		return nil, nil, err
	}
	return reflect.MapOf(first, elem), rest, nil
}

func parseRegistered(term []byte) (t reflect.Type, rest []byte, err error) {
	const head = 8 + 4
	if len(term) < head {
		return nil, nil, errDamaged
	}
	fingerprint, length := binary.LittleEndian.Uint64(term), binary.LittleEndian.Uint32(term[8:])
	if uint64(length) > uint64(len(term)-head) {
		return nil, nil, errDamaged
	}
	name, rest := string(term[head:][:length]), term[head:][length:]
	registered, ok := registry.types.Load(name)
	if !ok {
		return nil, nil, unknownHere(name)
	}
	t = registered.(reflect.Type)
	if plannedFor(t).fingerprint() != fingerprint {
		return nil, nil, fmt.Errorf("the sender's %s differs from this rank's, in its structure or in having a codec", name)
	}
	return t, rest, nil
}
