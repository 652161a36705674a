package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"
)

// maxDepth ends a cycle. It counts pointers too, so it is above the 10,000 levels that package json reads.
const maxDepth = 30_000

var errTooDeep = errors.New("it is nested too deeply, or has a cycle")

// An encoder writes a value in the present version of the format.
type encoder struct {
	text  []byte
	depth int
}

func (e *encoder) put(text string) { e.text = append(e.text, text...) }

// leaf writes what package json makes of v.
func (e *encoder) leaf(v any) error {
	text, err := json.Marshal(v)
	e.text = append(e.text, text...)
	return err
}

// separate writes a comma, unless an array or an object has just begun.
func (e *encoder) separate() {
	if last := e.text[len(e.text)-1]; last != '[' && last != '{' {
		e.put(",")
	}
}

func (e *encoder) encode(v reflect.Value) error {
	if e.depth++; e.depth > maxDepth {
		return errTooDeep
	}
	defer func() { e.depth-- }()
	switch t := v.Type(); {
	case t == bigFloat:
		gob, err := v.Addr().Interface().(*big.Float).GobEncode()
		return errors.Join(err, e.leaf(gobFloat{gob}))
	case t == timeType:
		return e.encodeTime(v.Interface().(time.Time))
	case marshalsItself(t), isBytes(t), isNil(v):
		return e.leaf(v.Addr().Interface())
	case isBinary(t):
		data, err := v.Addr().Interface().(binaryForm).MarshalBinary()
		return errors.Join(err, e.leaf(append([]byte{}, data...))) // nil would be null
	}
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		return e.leaf(floatForm(v))
	case reflect.Complex64, reflect.Complex128:
		return e.encode(partsOf(v))
	case reflect.Pointer:
		return e.encode(v.Elem())
	case reflect.Interface:
		return e.encodeHeld(v)
	case reflect.Slice, reflect.Array:
		return e.encodeList(v)
	case reflect.Map:
		return e.encodeMap(v)
	case reflect.Struct:
		return e.encodeStruct(v)
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return fmt.Errorf("the string %.40q is not UTF-8; use a []byte", v.String())
		}
	}
	return e.leaf(v.Interface())
}

func isNil(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Slice, reflect.Map:
		return v.IsNil()
	}
	return false
}

func (e *encoder) encodeList(v reflect.Value) error {
	e.put("[")
	for i := range v.Len() {
		e.separate()
		if err := e.encode(v.Index(i)); err != nil {
			return at(err, "[%d]", i)
		}
	}
	e.put("]")
	return nil
}

// encodeMap sorts the keys, since ranks compare what they have encoded.
func (e *encoder) encodeMap(v reflect.Value) error {
	pairs, err := pairsOf(v)
	if err != nil {
		return err
	}
	e.put("{")
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		e.separate()
		e.put(name + ":")
		if err := e.encode(pairs[name].element); err != nil {
			return at(err, "[%s]", name)
		}
	}
	e.put("}")
	return nil
}

type pair struct{ key, element reflect.Value }

// pairsOf returns a map's by the JSON of their keys.
func pairsOf(v reflect.Value) (map[string]pair, error) {
	pairs := map[string]pair{}
	for key, element := range v.Seq2() {
		if key.Kind() == reflect.String && !utf8.ValidString(key.String()) {
			return nil, fmt.Errorf("the key %.40q is not UTF-8", key.String())
		}
		// Package json spells a key only as part of a map.
		single := reflect.MakeMap(reflect.MapOf(v.Type().Key(), anyType))
		single.SetMapIndex(key, reflect.Zero(anyType))
		text, err := json.Marshal(single.Interface())
		if err != nil {
			return nil, err
		}
		pairs[string(text[len("{"):len(text)-len(":null}")])] = pair{addressable(key), addressable(element)}
	}
	return pairs, nil
}

func (e *encoder) encodeStruct(v reflect.Value) error {
	e.put("{")
	for _, m := range membersOf(v.Type()) {
		field, found := m.in(v, false)
		if found && m.unexported { // even if it is zero, so that the first Save says so
			return fmt.Errorf("the field %s of %s is unexported, and would be lost", m.path[1:], v.Type())
		}
		// IsZero holds for a negative zero too.
		if !found || m.omit && field.IsZero() && compare(field, newValue(field.Type())) == nil {
			continue
		}
		if err := e.encodeMember(m, field); err != nil {
			return at(err, "%s", m.path)
		}
	}
	e.put("}")
	return nil
}

func (e *encoder) encodeMember(m member, field reflect.Value) error {
	e.separate()
	e.put(`"` + m.name + `":`) // no name needs escapes
	if !m.quoted || isNil(field) {
		return e.encode(field)
	}
	var inner encoder
	if err := inner.encode(field); err != nil {
		return err
	}
	return e.leaf(string(inner.text))
}
