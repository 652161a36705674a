package checkpoint

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/shmcomm/shmcomm/internal/collective/typed"
	"github.com/shmcomm/shmcomm/internal/fault"
)

// encodeValue refuses a value that would not come back, while the program can still do something about it.
func encodeValue(pointer reflect.Value) ([]byte, error) {
	encoded, err := json.Marshal(pointer.Interface())
	if err == nil { // so it has no cycle
		err = findLoss(pointer)
	}
	if err == nil {
		_, err = decodeValue(pointer, encoded)
	}
	if err != nil {
		return nil, typed.Invalid("it cannot be stored as JSON: %v", err)
	}
	return encoded, nil
}

// decodeValue returns a new value of the type that pointer leads to. Decoding into the old
// one would keep whatever the JSON does not mention, such as a map's other keys.
func decodeValue(pointer reflect.Value, encoded []byte) (reflect.Value, error) {
	fresh, decoder := reflect.New(pointer.Type().Elem()), json.NewDecoder(bytes.NewReader(encoded))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(fresh.Interface()); err != nil {
		return reflect.Value{}, fault.New(fault.ErrMismatch, "it does not load into %s: %v", fresh.Elem().Type(), err)
	}
	return fresh.Elem(), nil
}

// findLoss looks for what encoding/json drops or changes without a word.
func findLoss(v reflect.Value) error {
	if !v.IsValid() {
		return nil
	}
	if marshalsItself(v.Type()) || v.CanAddr() && marshalsItself(reflect.PointerTo(v.Type())) {
		return findEclipsed(v)
	}
	var err error
	look := func(inner reflect.Value) {
		if err == nil {
			err = findLoss(inner)
		}
	}
	switch v.Kind() {
	case reflect.String:
		if !utf8.ValidString(v.String()) {
			return fmt.Errorf("the string %.40q is not UTF-8; use a []byte", v.String())
		}
	case reflect.Pointer, reflect.Interface:
		look(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			look(v.Index(i))
		}
	case reflect.Map:
		for key, element := range v.Seq2() {
			look(key)
			look(element)
		}
	case reflect.Struct:
		return findLostField(v, map[string]bool{})
	}
	return err
}

func isSkipped(field reflect.StructField) bool {
	return field.Name == "_" || field.Tag.Get("json") == "-"
}

// findLostField is findLoss for a struct. Taken has the names so far in its JSON
// object, which embedded structs share.
func findLostField(v reflect.Value, taken map[string]bool) (err error) {
	for field, inner := range v.Fields() {
		tag, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		name := cmp.Or(tag, field.Name)
		embedded := field.Anonymous && reflect.Indirect(inner).Kind() == reflect.Struct
		switch {
		case isSkipped(field):
		case embedded && tag == "":
			err = findLostField(reflect.Indirect(inner), taken)
		case !embedded && !field.IsExported():
			err = fmt.Errorf("the field %s of %s is unexported, and would be lost", field.Name, v.Type())
		case taken[name]:
			err = fmt.Errorf("%s has a second field that JSON names %q, and one would be lost", v.Type(), name)
		default:
			taken[name] = true
			err = findLoss(inner)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findEclipsed is findLoss for what marshals itself. A struct may have that method
// only from an embedded field, such as a time.Time, which then stands for all of it.
func findEclipsed(v reflect.Value) error {
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
		return nil
	}
	if !v.CanAddr() && v.CanInterface() {
		original := v
		v = reflect.New(v.Type()).Elem()
		v.Set(original)
	}
	for source, inner := range v.Fields() {
		if !source.Anonymous || !marshalsItself(source.Type) && !marshalsItself(reflect.PointerTo(source.Type)) {
			continue
		}
		if inner.CanAddr() { // reflect calls no method of an unexported field, but Go promotes them
			inner = reflect.NewAt(source.Type, inner.Addr().UnsafePointer()).Elem()
		}
		if !sameJSON(v, inner) {
			continue
		}
		for field := range v.Type().Fields() {
			if field.Name != source.Name && !isSkipped(field) {
				return fmt.Errorf("%s is stored as its embedded %s alone, so the field %s would be lost", v.Type(), source.Type, field.Name)
			}
		}
		return findEclipsed(inner)
	}
	return nil
}

func sameJSON(a, b reflect.Value) bool {
	var texts [2][]byte
	for i, v := range []reflect.Value{a, b} {
		if !v.CanInterface() {
			return false
		}
		if v.CanAddr() {
			v = v.Addr()
		}
		texts[i], _ = json.Marshal(v.Interface())
	}
	return texts[0] != nil && bytes.Equal(texts[0], texts[1])
}

func marshalsItself(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
