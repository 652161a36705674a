package checkpoint

import (
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A decoder reads a value of any version of the format, and fails rather than drop any of it.
type decoder struct {
	*json.Decoder
	text    string
	version int
}

func newDecoder(text string, version int) *decoder {
	d := &decoder{json.NewDecoder(strings.NewReader(text)), text, version}
	d.UseNumber()
	return d
}

// rest is the text from the next token on.
func (d *decoder) rest() string { return strings.TrimLeft(d.text[d.InputOffset():], ",: \t\r\n") }

// peek returns the first byte of the next token, or 0 at the end.
func (d *decoder) peek() byte {
	if rest := d.rest(); rest != "" {
		return rest[0]
	}
	return 0
}

// decode fills v, which is zero, from the next JSON value.
func (d *decoder) decode(v reflect.Value) error {
	t, first := v.Type(), d.peek()
	switch kind := t.Kind(); {
	case t == bigFloat && first != 'n':
		return d.decodeBigFloat(v.Addr().Interface().(*big.Float))
	case t == timeType && first == '"':
		return d.decodeTime(v.Addr().Interface().(*time.Time))
	case unmarshalsItself(t, first), first == 'n':
	case isBinary(t):
		var data []byte
		if err := d.Decode(&data); err != nil {
			return err
		}
		return v.Addr().Interface().(binaryForm).UnmarshalBinary(data)
	case v.CanFloat():
		return d.decodeFloat(v)
	case v.CanComplex():
		return d.decode(partsOf(v))
	case kind == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		return d.decode(v.Elem())
	case kind == reflect.Interface && t.NumMethod() == 0:
		return d.decodeHeld(v)
	case first == '[' && (kind == reflect.Slice || kind == reflect.Array):
		return d.decodeList(v)
	case first == '{' && kind == reflect.Map:
		return d.decodeMap(v)
	case first == '{' && kind == reflect.Struct:
		return d.decodeStruct(v)
	}
	// What is left is a leaf, or does not fit.
	return d.Decode(v.Addr().Interface())
}

// each runs next until it has read all of an array or an object.
func (d *decoder) each(next func(i int) error) error {
	_, err := d.Token()
	for i := 0; err == nil && d.More(); i++ {
		err = next(i)
	}
	if err == nil {
		_, err = d.Token()
	}
	return err
}

// eachMember has next read the value of each member of an object.
func (d *decoder) eachMember(next func(name string) error) error {
	return d.each(func(int) error {
		name, err := d.Token()
		if err != nil {
			return err
		}
		return next(name.(string))
	})
}

func (d *decoder) decodeList(v reflect.Value) error {
	if v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	return d.each(func(i int) error {
		if v.Kind() == reflect.Slice {
			v.Grow(1)
			v.SetLen(i + 1)
		} else if i == v.Len() {
			return fmt.Errorf("more than %d elements were saved", v.Len())
		}
		if err := d.decode(v.Index(i)); err != nil {
			return at(err, "[%d]", i)
		}
		return nil
	})
}

func (d *decoder) decodeMap(v reflect.Value) error {
	v.Set(reflect.MakeMap(v.Type()))
	return d.eachMember(func(name string) error {
		key, err := decodeKey(v.Type().Key(), name)
		if err != nil {
			return err
		}
		if v.MapIndex(key).IsValid() {
			return fmt.Errorf("the key %q would replace another", name)
		}
		element := newValue(v.Type().Elem())
		if err := d.decode(element); err != nil {
			return at(err, "[%q]", name)
		}
		v.SetMapIndex(key, element)
		return nil
	})
}

// decodeKey has package json read a map of that one key.
func decodeKey(t reflect.Type, name string) (reflect.Value, error) {
	text, _ := json.Marshal(map[string]any{name: nil}) // it cannot fail
	single := newValue(reflect.MapOf(t, anyType))
	if err := json.Unmarshal(text, single.Addr().Interface()); err != nil {
		return reflect.Value{}, err
	}
	return single.MapKeys()[0], nil
}

func (d *decoder) decodeStruct(v reflect.Value) error {
	members := membersOf(v.Type())
	filled := make([]bool, len(members))
	return d.eachMember(func(name string) error {
		i := slices.IndexFunc(members, func(m member) bool { return !m.unexported && m.name == name })
		if i < 0 {
			i = slices.IndexFunc(members, func(m member) bool { return !m.unexported && strings.EqualFold(m.name, name) })
		}
		if i < 0 || filled[i] {
			return fmt.Errorf("unknown field %q", name)
		}
		filled[i] = true
		if err := d.decodeMember(v, members[i]); err != nil {
			return at(err, "%s", members[i].path)
		}
		return nil
	})
}

func (d *decoder) decodeMember(v reflect.Value, m member) error {
	field, _ := m.in(v, true)
	if !m.quoted || d.peek() != '"' {
		return d.decode(field)
	}
	var text string
	if err := d.Decode(&text); err != nil {
		return err
	}
	if !json.Valid([]byte(text)) {
		return fmt.Errorf("%.100q is not JSON in a string, as the tag says", text)
	}
	return newDecoder(text, d.version).decode(field)
}
