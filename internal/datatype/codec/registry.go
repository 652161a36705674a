package codec

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"sync"
)

// The registry only grows, and an entry never changes. Readers take no lock.
var registry struct {
	writing sync.Mutex
	types   sync.Map // name to reflect.Type
	names   sync.Map // reflect.Type to name
	codecs  sync.Map // reflect.Type to *custom
}

// A custom is a pair of functions that a program has registered for a type.
type custom struct {
	marshaler
	// source is where the two are written. Funcs cannot be compared, and ranks
	// that share a process each make closures of their own.
	source string
}

// customOf returns the codec registered for exactly t, or nil.
func customOf(t reflect.Type) *custom {
	found, _ := registry.codecs.Load(t)
	c, _ := found.(*custom)
	return c
}

// Register lets t travel inside an interface. Of a pointer, slice or map type
// that has no name, it registers what that is made of.
func Register(t reflect.Type) error {
	registry.writing.Lock()
	defer registry.writing.Unlock()
	return registerLocked(t)
}

func registerLocked(t reflect.Type) error {
	for _, part := range partsOf(t) {
		name := fullName(part)
		if first, _ := registry.types.LoadOrStore(name, part); first != part {
			return fmt.Errorf("another type is already registered as %s, and a receiver could not tell the two apart; rename one", name)
		}
		registry.names.Store(part, name)
	}
	return nil
}

// RegisterCodec makes T travel through the two functions, and registers it. It
// reports whether that is news, which changes the [Fingerprint] of all that holds a T.
func RegisterCodec[T any](marshal func(T) ([]byte, error), unmarshal func([]byte) (T, error)) (added bool, _ error) {
	t := reflect.TypeFor[T]()
	switch {
	case marshal == nil || unmarshal == nil:
		return false, errors.New("marshal and unmarshal must not be nil")
	case len(partsOf(t)) == 0:
		return false, errors.New("the type needs no codec, and other packages rely on how it travels; define a type of your own")
	case isPlain(t) || isPlainSlice(t):
		return false, errors.New("pointer-free values, and slices of them, always travel as their bytes; register the type without a codec, or give the codec to a pointer to it")
	}
	c := &custom{source: sourceOf(marshal) + " and " + sourceOf(unmarshal)}
	c.marshal = func(ptr any) ([]byte, error) { return marshal(*ptr.(*T)) }
	c.unmarshal = func(ptr any, data []byte) (err error) {
		*ptr.(*T), err = unmarshal(data)
		return err
	}

	registry.writing.Lock()
	defer registry.writing.Unlock()
	if first := customOf(t); first != nil {
		if first.source != c.source {
			return false, fmt.Errorf("the type already has another codec, written at %s", first.source)
		}
		return false, nil
	}
	if err := registerLocked(t); err != nil {
		return false, err
	}
	registry.codecs.Store(t, c)
	forgetPlans()
	return true, nil
}

// sourceOf gives a position and not an address, since inlining copies a function literal.
func sourceOf(f any) string {
	fn := runtime.FuncForPC(reflect.ValueOf(f).Pointer())
	file, line := fn.FileLine(fn.Entry())
	return fmt.Sprintf("%s:%d", file, line)
}

// fullName is like t.String, but with whole import paths.
func fullName(t reflect.Type) string {
	switch {
	case t.PkgPath() != "":
		return t.PkgPath() + "." + t.Name()
	case t.Name() != "":
		return t.Name()
	case t.Kind() == reflect.Pointer:
		return "*" + fullName(t.Elem())
	case t.Kind() == reflect.Slice:
		return "[]" + fullName(t.Elem())
	case t.Kind() == reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), fullName(t.Elem()))
	case t.Kind() == reflect.Map:
		return "map[" + fullName(t.Key()) + "]" + fullName(t.Elem())
	}
	return t.String()
}
