package codec

import (
	"bytes"
	"cmp"
	"math/bits"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
)

// An encoder writes one value at a time, and must not be reused after a fault. It ignores
// the errors of tokens, because writing to a bytes.Buffer cannot fail.
type encoder struct {
	out    bytes.Buffer
	tokens *msgpack.Encoder
	limit  int
	// canonical makes equal values give equal bytes, at some cost in time.
	canonical bool
	inError   bool // the walk is within an error

	// Cycles are found by Brent's method, which needs no set of visited objects.
	// followed counts the references between the root and here; marks[i] is the
	// one that was number 1<<i, and each is compared with the latest mark.
	followed uint
	marks    [32]reference
}

// A reference is the identity of what a pointer, slice or map refers to.
type reference struct {
	plan    *plan
	address uintptr
	length  int
}

func newEncoder(limit int) *encoder {
	e := &encoder{limit: limit}
	e.tokens = msgpack.NewEncoder(&e.out)
	return e
}

// value writes v, which is addressable.
func (e *encoder) value(p *plan, v reflect.Value, depth int) *fault {
	depth++
	if depth > maxDepth {
		return fail(errTooDeep)
	}
	switch p.form {
	case asMemory:
		return e.memory(p.typ, memoryOf(p, v))
	case asString:
		if failure := e.reserve(v.Len()); failure != nil {
			return failure
		}
		e.tokens.EncodeString(v.String())
		return nil
	case asMarshaled:
		return e.marshaled(p, v)
	case asCustom:
		if !isNil(v) {
			e.out.WriteByte(customMark)
			return e.marshaled(p, v)
		}
	case asArray:
		return e.elements(p, v, depth)
	case asStruct:
		e.tokens.EncodeArrayLen(len(p.fields))
		for _, f := range p.fields {
			if failure := e.value(f.plan, f.of(v), depth); failure != nil {
				return failure.at(f.step)
			}
		}
		return e.reserve(0)
	}
	switch {
	case v.IsNil():
		e.tokens.EncodeNil()
		return e.reserve(0)
	case p.form == asInterface:
		return e.dynamic(v, depth)
	case p.form == asMemorySlice:
		if v.Len() > e.limit { // elements of no size take no bytes
			return fail(errTooBig)
		}
		e.tokens.EncodeArrayLen(v.Len())
		return e.memory(p.typ.Elem(), elementsOf(p, v))
	}
	return e.follow(p, v, depth)
}

func isNil(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface, reflect.Func, reflect.Chan:
		return v.IsNil()
	}
	return false
}

func (e *encoder) marshaled(p *plan, v reflect.Value) *fault {
	data, err := p.marshaler.marshal(v.Addr().Interface())
	if err != nil {
		return fail(err)
	}
	return e.bytes(data)
}

// follow writes what the pointer, slice or map v refers to.
func (e *encoder) follow(p *plan, v reflect.Value, depth int) (failure *fault) {
	here := reference{plan: p, address: uintptr(v.UnsafePointer())}
	if p.form == asSlice {
		here.length = v.Len()
	}
	if e.followed > 0 && here == e.marks[bits.Len(e.followed)-1] {
		return fail(errCycle)
	}
	e.followed++
	if bits.OnesCount(e.followed) == 1 {
		e.marks[bits.Len(e.followed)-1] = here
	}
	switch p.form {
	case asPointer:
		e.tokens.EncodeArrayLen(1)
		failure = e.value(p.elem, v.Elem(), depth)
	case asSlice:
		failure = e.elements(p, v, depth)
	default:
		failure = e.entries(p, v, depth)
	}
	e.followed--
	return failure
}

func (e *encoder) elements(p *plan, v reflect.Value, depth int) *fault {
	if failure := e.reserve(v.Len()); failure != nil {
		return failure
	}
	e.tokens.EncodeArrayLen(v.Len())
	for i := range v.Len() {
		if failure := e.value(p.elem, v.Index(i), depth); failure != nil {
			return failure.atIndex(i)
		}
	}
	return nil
}

func (e *encoder) entries(p *plan, v reflect.Value, depth int) *fault {
	e.tokens.EncodeArrayLen(v.Len())
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	var starts []int
	for entry := v.MapRange(); entry.Next(); {
		if e.canonical {
			starts = append(starts, e.out.Len())
		}
		key.SetIterKey(entry)
		elem.SetIterValue(entry)
		if failure := e.value(p.key, key, depth); failure != nil {
			return failure.at("[key]")
		}
		if failure := e.value(p.elem, elem, depth); failure != nil {
			return failure.atKey(key)
		}
	}
	if len(starts) > 1 {
		sortRuns(e.out.Bytes(), starts)
	}
	return e.reserve(0)
}

// dynamic writes what the interface v holds.
func (e *encoder) dynamic(v reflect.Value, depth int) *fault {
	e.tokens.EncodeArrayLen(1)
	err, isError := v.Interface().(error)
	if !isError || !standInType.AssignableTo(v.Type()) {
		return e.typed(v.Elem(), depth)
	}
	if failure := e.bytes([]byte{errorCode}); failure != nil {
		return failure
	}
	return e.error(err, depth)
}

// typed writes v's type, and then v.
func (e *encoder) typed(v reflect.Value, depth int) *fault {
	spelling, missing := spell(make([]byte, 0, 8), v.Type())
	if missing != nil {
		// Registering is no use to a type that needs a codec.
		return fail(cmp.Or(Check(v.Type()), unregistered(v.Type(), missing)))
	}
	if failure := e.bytes(spelling); failure != nil {
		return failure
	}
	return e.copyOf(v, depth)
}

// copyOf writes v, which need not be addressable.
func (e *encoder) copyOf(v reflect.Value, depth int) *fault {
	p, err := planFor(v.Type())
	if err != nil {
		return fail(err)
	}
	addressable := reflect.New(p.typ).Elem()
	addressable.Set(v)
	return e.value(p, addressable, depth)
}

// memory writes data, which holds any number of values of the pointer-free type t.
func (e *encoder) memory(t reflect.Type, data []byte) *fault {
	failure := e.bytes(data)
	if failure == nil && e.canonical {
		clearPadding(t, e.out.Bytes()[e.out.Len()-len(data):])
	}
	return failure
}

func (e *encoder) bytes(data []byte) *fault {
	if failure := e.reserve(len(data)); failure != nil {
		return failure
	}
	e.tokens.EncodeBytesLen(len(data))
	e.out.Write(data)
	return nil
}

// reserve checks that a token and n more bytes fit within the limit.
func (e *encoder) reserve(n int) *fault {
	const longestToken = 5
	if n > e.limit-e.out.Len()-longestToken {
		return fail(errTooBig)
	}
	return nil
}
