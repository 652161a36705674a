package checkpoint

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// An interface holds what JSON has a type for as plain JSON, and a number as the float64 that
// equals it. For anything else it has an object of one member, which names the type: {"$[]int": [1, 2]}.
const typeMark = "$"

var anyType = reflect.TypeFor[any]()

// namedTypes can be made from their names alone, and so can slices of them and maps from strings to them.
var namedTypes = func() map[string]reflect.Type {
	types := map[string]reflect.Type{anyType.String(): anyType}
	for _, zero := range []any{
		false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0),
		float32(0), 0.0, complex64(0), 0i, json.Number(""), time.Time{}, time.Duration(0),
	} {
		types[reflect.TypeOf(zero).String()] = reflect.TypeOf(zero)
	}
	return types
}()

// typeNamed returns nil for a name that it does not know.
func typeNamed(name string) reflect.Type {
	if rest, ok := strings.CutPrefix(name, "[]"); ok {
		if element := typeNamed(rest); element != nil {
			return reflect.SliceOf(element)
		}
	} else if rest, ok := strings.CutPrefix(name, "map[string]"); ok {
		if element := typeNamed(rest); element != nil {
			return reflect.MapOf(reflect.TypeFor[string](), element)
		}
	}
	return namedTypes[name]
}

// asFloat64 returns the finite float64 that equals v, if v is a number and there is one.
func asFloat64(v reflect.Value) (f float64, ok bool) {
	var exact big.Float
	switch {
	case v.CanInt():
		exact.SetInt64(v.Int())
	case v.CanUint():
		exact.SetUint64(v.Uint())
	case v.CanFloat():
		return v.Float(), !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
	default:
		return 0, false
	}
	f, accuracy := exact.Float64()
	return f, accuracy == big.Exact
}

// encodeHeld is encode for an interface that is not nil.
func (e *encoder) encodeHeld(v reflect.Value) error {
	held, t := addressable(v.Elem()), v.Elem().Type()
	unknown := func() error {
		return fmt.Errorf("this %s holds a %s, which Load could not know; save it as its own type", v.Type(), t)
	}
	if v.NumMethod() > 0 {
		return unknown()
	}
	if f, ok := asFloat64(held); ok && !marshalsItself(t) {
		return e.leaf(f)
	}
	switch v.Interface().(type) {
	case bool, string, []any, map[string]any:
		if !isNil(held) {
			return e.encode(held)
		}
	}
	if typeNamed(t.String()) != t {
		return unknown()
	}
	e.put(`{"` + typeMark + t.String() + `":`)
	err := e.encode(held)
	e.put("}")
	return err
}

// decodeHeld is decode for an empty interface, and JSON that is not null.
func (d *decoder) decodeHeld(v reflect.Value) error {
	var held reflect.Value
	switch d.peek() {
	case '[':
		held = newValue(reflect.TypeFor[[]any]())
	case '{':
		if t := d.markedType(); t != nil {
			return d.decodeMarked(v, t)
		}
		held = newValue(reflect.TypeFor[map[string]any]())
	default:
		token, err := d.Token()
		if err != nil {
			return err
		}
		if n, ok := token.(json.Number); ok {
			token = wholeNumber(n)
		}
		v.Set(reflect.ValueOf(token))
		return nil
	}
	err := d.decode(held)
	v.Set(held)
	return err
}

// markedType returns the type that the next object's first member names, if it does.
func (d *decoder) markedType() reflect.Type {
	const start = `{"` + typeMark
	rest, marked := strings.CutPrefix(d.rest(), start)
	if !marked || d.version < 2 {
		return nil
	}
	name, _, _ := strings.Cut(rest, `"`)
	return typeNamed(name)
}

func (d *decoder) decodeMarked(v reflect.Value, t reflect.Type) error {
	return d.eachMember(func(name string) error {
		if name != typeMark+t.String() {
			return fmt.Errorf("the key %q is reserved", typeMark+t.String())
		}
		held := newValue(t)
		err := d.decode(held)
		v.Set(held)
		return err
	})
}

// wholeNumber is a float64 unless that would drop some of n.
func wholeNumber(n json.Number) any {
	if f, ok := parseFloat(string(n), 64); ok {
		return f
	}
	if i, err := n.Int64(); err == nil {
		return i
	}
	if u, err := strconv.ParseUint(string(n), 10, 64); err == nil {
		return u
	}
	return n
}
