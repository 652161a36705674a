package codec

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A decoder checks every length against the bytes that are left before it allocates.
type decoder struct {
	in     bytes.Buffer
	tokens *msgpack.Decoder
}

// value reads into v, which is addressable and zero.
func (d *decoder) value(p *plan, v reflect.Value, depth int) *fault {
	depth++
	if depth > maxDepth {
		return fail(errTooDeep)
	}
	if p.form == asMemory || p.form == asString || p.form == asMarshaled {
		return d.leaf(p, v)
	}
	if p.form == asCustom {
		return d.custom(p, v)
	}
	n, err := d.tokens.DecodeArrayLen()
	switch {
	case err != nil:
	case p.form == asArray:
		if n == v.Len() {
			return d.elements(p, v, depth)
		}
	case p.form == asStruct:
		if n == len(p.fields) {
			return d.fields(p, v, depth)
		}
	case n < 0: // nil
		return nil
	case p.form == asMemorySlice:
		return d.memorySlice(p, v, n)
	case n > d.in.Len():
	case p.form == asSlice:
		v.Set(reflect.MakeSlice(p.typ, n, n))
		return d.elements(p, v, depth)
	case p.form == asMap:
		return d.entries(p, v, n, depth)
	case p.form == asPointer && n == 1:
		v.Set(reflect.New(p.elem.typ))
		return d.value(p.elem, v.Elem(), depth)
	case p.form == asInterface && n == 1:
		return d.dynamic(v, depth)
	}
	return fail(errDamaged)
}

// leaf reads a value that is one run of bytes.
func (d *decoder) leaf(p *plan, v reflect.Value) *fault {
	data, ok := d.bytes()
	switch {
	case !ok, p.form == asMemory && uintptr(len(data)) != p.typ.Size():
		return fail(errDamaged)
	case p.form == asMemory:
		copy(memoryOf(p, v), data)
	case p.form == asString:
		v.SetString(string(data))
	default: // a copy, since not every unmarshaler remembers to make one
		return fail(p.marshaler.unmarshal(v.Addr().Interface(), bytes.Clone(data)))
	}
	return nil
}

func (d *decoder) custom(p *plan, v reflect.Value) *fault {
	switch mark, _ := d.in.ReadByte(); {
	case mark == customMark:
		return d.leaf(p, v)
	case mark == msgpcode.Nil && isNil(v):
		return nil
	}
	return fail(errDamaged)
}

func (d *decoder) memorySlice(p *plan, v reflect.Value, n int) *fault {
	data, ok := d.bytes()
	if !ok || uint64(len(data)) != uint64(n)*uint64(p.typ.Elem().Size()) {
		return fail(errDamaged)
	}
	v.Set(reflect.MakeSlice(p.typ, n, n))
	copy(elementsOf(p, v), data)
	return nil
}

func (d *decoder) fields(p *plan, v reflect.Value, depth int) *fault {
	for _, f := range p.fields {
		if failure := d.value(f.plan, f.of(v), depth); failure != nil {
			return failure.at(f.step)
		}
	}
	return nil
}

func (d *decoder) elements(p *plan, v reflect.Value, depth int) *fault {
	for i := range v.Len() {
		if failure := d.value(p.elem, v.Index(i), depth); failure != nil {
			return failure.atIndex(i)
		}
	}
	return nil
}

var errKeysMerged = errors.New("keys that differed for the sender arrive equal")

func (d *decoder) entries(p *plan, v reflect.Value, n, depth int) *fault {
	v.Set(reflect.MakeMapWithSize(p.typ, n))
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for range n {
		key.SetZero()
		elem.SetZero()
		if failure := d.value(p.key, key, depth); failure != nil {
			return failure.at("[key]")
		}
		if p.key.form != asMemory && p.key.form != asString && !key.Comparable() {
			return fail(errDamaged)
		}
		if failure := d.value(p.elem, elem, depth); failure != nil {
			return failure.atKey(key)
		}
		v.SetMapIndex(key, elem)
	}
	if v.Len() != n {
		return fail(errKeysMerged)
	}
	return nil
}

// dynamic reads a type, and a value of it, into the interface v.
func (d *decoder) dynamic(v reflect.Value, depth int) *fault {
	held, failure := d.held(depth)
	switch {
	case failure != nil:
		return failure
	case !held.Type().AssignableTo(v.Type()):
		return fail(fmt.Errorf("the sender's %v does not implement %v", held.Type(), v.Type()))
	}
	v.Set(held)
	return nil
}

func (d *decoder) held(depth int) (reflect.Value, *fault) {
	spelling, _ := d.bytes()
	if len(spelling) == 1 && spelling[0] == errorCode {
		var err error
		failure := d.error(&err, depth)
		return reflect.ValueOf(err), failure
	}
	t, rest, err := parseType(spelling, 0)
	switch {
	case err != nil:
		return reflect.Value{}, fail(err)
	case len(rest) > 0 || t.Kind() == reflect.Interface:
		return reflect.Value{}, fail(errDamaged)
	}
	held := reflect.New(t).Elem()
	return held, d.into(held, depth)
}

// into is value for a v whose plan is not at hand.
func (d *decoder) into(v reflect.Value, depth int) *fault {
	p, err := planFor(v.Type())
	if err != nil {
		return fail(err)
	}
	return d.value(p, v, depth)
}

// bytes returns the next run of bytes, as a part of the input.
func (d *decoder) bytes() (data []byte, ok bool) {
	n, err := d.tokens.DecodeBytesLen()
	if err != nil || n < 0 || n > d.in.Len() {
		return nil, false
	}
	return d.in.Next(n), true
}
