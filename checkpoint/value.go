package checkpoint

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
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
	if !v.IsValid() || marshalsItself(v.Type()) || v.CanAddr() && marshalsItself(reflect.PointerTo(v.Type())) {
		return nil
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
		for field, inner := range v.Fields() {
			switch {
			case field.Name == "_" || field.Tag.Get("json") == "-":
			case field.IsExported() || field.Anonymous && reflect.Indirect(inner).Kind() == reflect.Struct:
				look(inner)
			default:
				return fmt.Errorf("the field %s of %s is unexported, and would be lost", field.Name, v.Type())
			}
		}
	}
	return err
}

func marshalsItself(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
