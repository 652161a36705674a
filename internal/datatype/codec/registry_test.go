package codec

import (
	"bytes"
	"errors"
	"fmt"
	htmltemplate "html/template"
	"reflect"
	"strings"
	"testing"
	texttemplate "text/template"
)

// forgetRegistry empties the registry, which makes this process another rank.
func forgetRegistry() {
	registry.types.Clear()
	registry.names.Clear()
	registry.codecs.Clear()
	forgetPlans()
}

func register[T any](t *testing.T) {
	t.Helper()
	t.Cleanup(forgetRegistry)
	if err := Register(reflect.TypeFor[T]()); err != nil {
		t.Fatal(err)
	}
}

func registerCodec[T any](t *testing.T, marshal func(T) ([]byte, error), unmarshal func([]byte) (T, error)) {
	t.Helper()
	t.Cleanup(forgetRegistry)
	if _, err := RegisterCodec(marshal, unmarshal); err != nil {
		t.Fatal(err)
	}
}

func encoded[T any](t *testing.T, v T) []byte {
	t.Helper()
	data, err := Encode(v)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func undecodable[T any](t *testing.T, data []byte, words string) {
	t.Helper()
	if got, err := Decode[T](data); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, %v; want an error with %q", got, err, words)
	}
}

type opaque struct{ text string }

func marshalOpaque(o *opaque) ([]byte, error)      { return []byte(o.text), nil }
func unmarshalOpaque(data []byte) (*opaque, error) { return &opaque{string(data)}, nil }

type box[T any] struct{ Held T }

func TestRegisteredTypesArriveAsTheyWereSent(t *testing.T) {
	register[named](t)
	register[*node](t)
	register[map[point][]box[int]](t)
	register[[2]string](t)
	register[struct{ N int }](t)
	survives(t, []any{
		named{"a", "b"}, &named{"c", "d"}, (*named)(nil), []named{{}}, map[string][]*named{"k": {nil, {}}},
		node{1, list(2)}, list(3), point{1, 2}, box[int]{3}, [2]string{"x"}, struct{ N int }{4}, new(5), []error{nil},
	})
	refused[any](t, []box[uint]{}, "comm.Register[codec.box[uint]]()")
	refused[any](t, [3]string{}, "comm.Register[[3]string]()")

	register[box[any]](t)
	cycle := &box[any]{}
	cycle.Held = cycle
	refused(t, cycle, "cycle")
}

func TestAReceiverThatDisagreesNamesTheType(t *testing.T) {
	sent := func() []byte {
		type shape struct{ Side int }
		register[shape](t)
		return encoded[any](t, []shape{{1}})
	}()
	undecodable[fmt.Stringer](t, sent, "[]codec.shape does not implement fmt.Stringer")
	forgetRegistry()
	undecodable[any](t, sent, "datatype/codec.shape is not registered on this rank")
	type shape struct{ Side float64 }
	register[shape](t)
	undecodable[any](t, sent, "codec.shape differs from this rank's")
}

func TestTwoTypesCannotShareAName(t *testing.T) {
	register[[1]*texttemplate.Template](t)
	register[[1]*htmltemplate.Template](t) // the same but for the import path
	register[named](t)
	type named struct{ Note, Name string }
	if err := Register(reflect.TypeFor[named]()); err == nil {
		t.Error("a second type was registered under one name")
	}
	refused[any](t, named{}, "comm.Register")
}

func TestACodecServesItsTypeEverywhere(t *testing.T) {
	refused(t, &opaque{}, "comm.RegisterCodec[*codec.opaque]")
	refused[any](t, opaque{}, "comm.RegisterCodec[codec.opaque]")
	registerCodec(t, marshalOpaque, unmarshalOpaque)
	type holder struct {
		*opaque
		All  map[string][]*opaque
		Some any
	}
	survives(t, holder{&opaque{"a"}, map[string][]*opaque{"k": {nil, {}, {"b"}}}, []*opaque{{"c"}}})
	survives(t, (*opaque)(nil))
	refused(t, opaque{}, "the registered codec is for *codec.opaque")
}

func TestACodecComesBeforeMarshalersAndServesPointers(t *testing.T) {
	errOdd := errors.New("odd length")
	registerCodec(t, func(s sealed) ([]byte, error) { return s.secret, nil }, func(data []byte) (sealed, error) {
		if len(data)%2 == 1 {
			return sealed{}, errOdd
		}
		return sealed{secret: data}, nil
	})
	survives(t, []*sealed{nil, {secret: []byte{}}, {secret: []byte("kept")}}) // its own marshaler refuses an empty one
	if _, err := Decode[sealed](encoded(t, sealed{secret: []byte{1}})); !errors.Is(err, errOdd) {
		t.Errorf("got %v, want the codec's error", err)
	}
}

func TestACodecForAnInterface(t *testing.T) {
	registerCodec(t,
		func(s fmt.Stringer) ([]byte, error) { return []byte(s.String()), nil },
		func(data []byte) (fmt.Stringer, error) { return bytes.NewBuffer(data), nil })
	survives(t, []fmt.Stringer{nil, bytes.NewBufferString("text")})
}

func TestAValueIsNeverReadTheOtherWay(t *testing.T) {
	type label string
	register[label](t)
	before, bare, inside := Fingerprint(reflect.TypeFor[[]label]()), encoded(t, label("a")), encoded[any](t, label("a"))
	registerCodec(t,
		func(l label) ([]byte, error) { return []byte("<" + l), nil },
		func(data []byte) (label, error) { return label(data[1:]), nil })
	if Fingerprint(reflect.TypeFor[[]label]()) == before {
		t.Error("the codec left the fingerprint as it was")
	}
	undecodable[label](t, bare, "another type")
	undecodable[any](t, inside, "label differs")
	coded := encoded(t, label("a"))
	forgetRegistry()
	undecodable[label](t, coded, "another type")
}
