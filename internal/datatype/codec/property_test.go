package codec

import (
	"fmt"
	"io"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"
	"time"
)

var leafTypes = []reflect.Type{
	reflect.TypeFor[string](), reflect.TypeFor[bool](), reflect.TypeFor[int8](), reflect.TypeFor[uint64](),
	reflect.TypeFor[float32](), reflect.TypeFor[complex128](), reflect.TypeFor[[2]string](),
}

func randomType(r *rand.Rand, depth int) reflect.Type {
	leaf := leafTypes[r.Intn(len(leafTypes))]
	if depth == 0 {
		return leaf
	}
	switch inner := randomType(r, depth-1); r.Intn(5) {
	case 0:
		return reflect.PointerTo(inner)
	case 1:
		return reflect.SliceOf(inner)
	case 2:
		return reflect.ArrayOf(r.Intn(3), inner)
	case 3:
		return reflect.MapOf(leaf, inner)
	}
	fields := make([]reflect.StructField, r.Intn(4))
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: randomType(r, r.Intn(depth))}
	}
	return reflect.StructOf(fields)
}

func TestRandomValuesOfRandomTypesSurvive(t *testing.T) {
	r := rand.New(rand.NewSource(1))
	for range 600 {
		typ := randomType(r, r.Intn(5))
		sent, _ := quick.Value(typ, r)
		data, err := encode(sent, r.Intn(2) == 0)
		if err != nil {
			t.Fatal(err)
		}
		got := reflect.New(typ).Elem()
		if err := decode(data, got); err != nil || !reflect.DeepEqual(got.Interface(), sent.Interface()) {
			t.Fatalf("%v: %v came back as %v, %v", typ, sent, got, err)
		}
		if decode(data[:r.Intn(len(data))], reflect.New(typ).Elem()) == nil || decode(append(data, 0), reflect.New(typ).Elem()) == nil {
			t.Fatalf("%v: data of the wrong length was accepted", typ)
		}
	}
}

// FuzzDecode checks that any input gives an error or a value that can travel again.
func FuzzDecode(f *testing.F) {
	type mixed struct {
		Any   map[any]any
		List  *node
		Words [][]string
		When  time.Time
		Errs  []error
	}
	f.Cleanup(forgetRegistry)
	if err := Register(reflect.TypeFor[stepError]()); err != nil {
		f.Fatal(err)
	}
	errs := []error{io.EOF, fmt.Errorf("%w", &stepError{1, "detail"})}
	valid, err := Encode(mixed{map[any]any{"k": []map[string]int{{"a": 1}}}, list(2), [][]string{{"a"}, nil}, time.Unix(1, 2).UTC(), errs})
	if err != nil {
		f.Fatal(err)
	}
	for i := range valid {
		for _, b := range []byte{0, 1, 0xc0, 0xdd, errorCode, registeredCode, pointerCode, sliceCode, mapCode} {
			damaged := append([]byte(nil), valid...)
			damaged[i] = b
			f.Add(damaged)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if v, err := Decode[mixed](data); err == nil {
			trip(t, v)
		}
	})
}
