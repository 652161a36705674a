package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
)

// compare says where loaded, a value that has been encoded and decoded, is not the one that was saved.
//
// It is reflect.DeepEqual, except that floats are compared bit for bit, a number in an interface
// may have become a float64, fields that are tagged `json:"-"` do not count, and a type
// that marshals itself may say what is equal.
func compare(saved, loaded reflect.Value) error {
	return comparison{followed: map[visit]bool{}}.compare(saved, loaded)
}

type comparison struct {
	// followed has the references so far, since a type that marshals itself may have cycles.
	followed map[visit]bool
	// inside such a type, an empty slice or map equals a nil one.
	inside bool
}

type visit struct {
	t             reflect.Type
	saved, loaded uintptr
}

func (c comparison) isRepeat(a, b reflect.Value) bool {
	v := visit{a.Type(), a.Pointer(), b.Pointer()}
	repeat := c.followed[v]
	c.followed[v] = true
	return repeat
}

func (c comparison) compare(a, b reflect.Value) error {
	if marshalsItself(a.Type()) || isBinary(a.Type()) {
		if equal, knows := ownEquality(a, b); knows {
			return lossUnless(equal, a, b)
		}
		c.inside = true
	}
	if !c.inside && isNil(a) != isNil(b) {
		return lossUnless(false, a, b)
	}
	switch a.Kind() {
	case reflect.Float32, reflect.Float64:
		return lossUnless(bitsOf(a).Equal(bitsOf(b)), a, b)
	case reflect.Complex64, reflect.Complex128:
		return c.compare(partsOf(a), partsOf(b))
	case reflect.Func, reflect.Chan: // these have no contents to save
		return lossUnless(a.IsNil() == b.IsNil(), a, b)
	case reflect.Pointer:
		if a.IsNil() || b.IsNil() || c.isRepeat(a, b) {
			return lossUnless(a.IsNil() == b.IsNil(), a, b)
		}
		return c.compare(a.Elem(), b.Elem())
	case reflect.Interface:
		return c.compareHeld(a, b)
	case reflect.Slice, reflect.Array:
		return c.compareLists(a, b)
	case reflect.Map:
		return c.compareMaps(a, b)
	case reflect.Struct:
		for field := range a.Type().Fields() {
			if i := field.Index[0]; !isSkipped(field) {
				if err := c.compare(fieldOf(a, i), fieldOf(b, i)); err != nil {
					return at(err, ".%s", field.Name)
				}
			}
		}
		return nil
	}
	return lossUnless(a.Equal(b), a, b)
}

func (c comparison) compareHeld(a, b reflect.Value) error {
	if a.IsNil() || b.IsNil() {
		return lossUnless(a.IsNil() == b.IsNil(), a, b)
	}
	if a, b = addressable(a.Elem()), addressable(b.Elem()); a.Type() == b.Type() {
		return c.compare(a, b)
	}
	if f, ok := asFloat64(a); ok && b.Interface() == f {
		return nil
	}
	return fmt.Errorf("the type %s would be lost: it would load as a %s", a.Type(), b.Type())
}

func (c comparison) compareLists(a, b reflect.Value) error {
	if a.Len() != b.Len() {
		return errLength(a, b)
	}
	if isBytes(a.Type()) && bytes.Equal(a.Bytes(), b.Bytes()) {
		return nil
	}
	for i := range a.Len() {
		if err := c.compare(a.Index(i), b.Index(i)); err != nil {
			return at(err, "[%d]", i)
		}
	}
	return nil
}

func (c comparison) compareMaps(a, b reflect.Value) error {
	if a.Len() != b.Len() {
		return errLength(a, b)
	}
	if c.isRepeat(a, b) {
		return nil
	}
	// Keys are paired by their text, since equal ones need not be identical: a time.Time loses its monotonic reading.
	saved, errA := pairsOf(a)
	loaded, errB := pairsOf(b)
	if errA != nil || errB != nil || len(saved) != a.Len() {
		return c.compareByKey(a, b)
	}
	for name, s := range saved {
		err := errKey
		if l, found := loaded[name]; found {
			err = cmp.Or(c.compare(s.key, l.key), c.compare(s.element, l.element))
		}
		if err != nil {
			return at(err, "[%s]", name)
		}
	}
	return nil
}

var errKey = errors.New("the key would be lost")

// compareByKey is for a map whose keys have no text of their own, inside a type that marshals itself.
func (c comparison) compareByKey(a, b reflect.Value) error {
	for key, saved := range a.Seq2() {
		err := errKey
		if loaded := b.MapIndex(key); loaded.IsValid() {
			err = c.compare(addressable(saved), addressable(loaded))
		}
		if err != nil {
			return at(err, "[%s]", show(addressable(key)))
		}
	}
	return nil
}

// ownEquality asks a type that marshals itself, whose equal values may differ in memory.
// A method counts only if it takes that very type, which one promoted from a field does not.
func ownEquality(a, b reflect.Value) (equal, knows bool) {
	switch x := a.Addr().Interface().(type) {
	case *big.Float: // its Cmp ignores these
		y := b.Addr().Interface().(*big.Float)
		return x.Cmp(y) == 0 && x.Prec() == y.Prec() && x.Mode() == y.Mode(), true
	case *rand.ChaCha8: // which still holds the bytes that it has given out
		saved, _ := x.MarshalBinary()
		loaded, _ := b.Addr().Interface().(*rand.ChaCha8).MarshalBinary()
		return bytes.Equal(saved, loaded), true
	case *json.RawMessage: // which is stored without its spaces
		saved, _ := json.Marshal(x)
		loaded, _ := json.Marshal(b.Interface())
		return bytes.Equal(saved, loaded), true
	}
	for _, other := range []reflect.Value{b, b.Addr()} {
		if result, ok := ask[bool](a.Addr().MethodByName("Equal"), other); ok {
			return result, true
		}
		if result, ok := ask[int](a.Addr().MethodByName("Cmp"), other); ok {
			return result == 0, true
		}
	}
	return false, false
}

// ask calls a method, if there is one, and it takes just that argument and returns a Result.
func ask[Result any](method, argument reflect.Value) (result Result, ok bool) {
	if !method.IsValid() || method.Type() != reflect.FuncOf([]reflect.Type{argument.Type()}, []reflect.Type{reflect.TypeFor[Result]()}, false) {
		return result, false
	}
	return reflect.TypeAssert[Result](method.Call([]reflect.Value{argument})[0])
}

func lossUnless(equal bool, a, b reflect.Value) error {
	if equal {
		return nil
	}
	return fmt.Errorf("%s would be lost: it would load as %s", show(a), show(b))
}

func errLength(a, b reflect.Value) error {
	return fmt.Errorf("elements would be lost: %d would load as %d", a.Len(), b.Len())
}

// show follows no reference, since that may lead round a cycle.
func show(v reflect.Value) string {
	if s, ok := v.Addr().Interface().(fmt.Stringer); ok {
		return fmt.Sprintf("%.100s", s)
	}
	switch {
	case isScalar(v.Type()):
		return fmt.Sprintf("%.100s", fmt.Sprintf("%#v", v))
	case isNil(v):
		return "nil"
	}
	return "a " + v.Type().String()
}
