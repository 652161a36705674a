package codec

import (
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A form is one way to travel.
type form uint8

const (
	asMemory      form = iota // a pointer-free value: its bytes
	asMemorySlice             // nil, or a length and the elements' bytes
	asMarshaled               // the bytes that its marshaler gives
	asCustom                  // nil, or customMark and the bytes that its registered codec gives
	asString
	asPointer   // nil, or a length of one and the target
	asSlice     // nil, or a length and the elements
	asArray     // a length and the elements
	asMap       // nil, or a length and the keys and values in turn
	asStruct    // the number of fields, and the fields
	asInterface // nil, or a length of one, the dynamic type and the value
)

// customMark starts no other form. So a value is an error, and not misread, if its
// codec is registered between its encoding and its decoding.
var customMark = msgpcode.True

// A plan says how values of one type travel. Plans of recursive types form cycles.
type plan struct {
	typ       reflect.Type
	form      form
	key, elem *plan
	fields    []field
	marshaler *marshaler
}

type field struct {
	*plan
	step  string // ".Name"
	index int
}

// planned is what has been worked out about one type.
type planned struct {
	plan        *plan
	err         error // if it is set, there is no plan
	fingerprint func() uint64
}

// plans maps a reflect.Type to its *planned. A new codec replaces the whole map,
// so a plan that was being made meanwhile goes into one that nobody reads again.
var plans atomic.Pointer[sync.Map]

func init() { forgetPlans() }

func forgetPlans() { plans.Store(new(sync.Map)) }

func plannedFor(t reflect.Type) *planned {
	cache := plans.Load()
	cached, ok := cache.Load(t)
	if !ok {
		result := &planned{fingerprint: sync.OnceValue(func() uint64 { return Fingerprint(t) })}
		if p, failure := (planner{}).plan(t); failure != nil {
			result.err = failure.in("encode", t)
		} else {
			result.plan = p
		}
		cached, _ = cache.LoadOrStore(t, result)
	}
	return cached.(*planned)
}

func planFor(t reflect.Type) (*plan, error) {
	result := plannedFor(t)
	return result.plan, result.err
}

// A planner holds the plans begun so far, which is what ends a recursive type.
type planner map[reflect.Type]*plan

func (begun planner) plan(t reflect.Type) (*plan, *fault) {
	if p := begun[t]; p != nil {
		return p, nil
	}
	p := &plan{typ: t, marshaler: marshalerOf(t)}
	begun[t] = p
	var failure *fault
	switch kind, custom := t.Kind(), customOf(t); {
	case custom != nil:
		p.form, p.marshaler = asCustom, &custom.marshaler
	case isPlain(t):
		p.form = asMemory
	case isPlainSlice(t):
		p.form = asMemorySlice
	case p.marshaler != nil:
		p.form = asMarshaled
	case kind == reflect.String:
		p.form = asString
	case kind == reflect.Interface:
		p.form = asInterface
	case kind == reflect.Pointer:
		p.form = asPointer
		p.elem, failure = begun.plan(t.Elem())
	case kind == reflect.Slice:
		p.form = asSlice
		failure = begun.planElements(p)
	case kind == reflect.Array:
		p.form = asArray
		failure = begun.planElements(p)
	case kind == reflect.Map:
		p.form = asMap
		p.key, failure = begun.plan(t.Key())
		if failure != nil {
			return nil, failure.at("[key]")
		}
		failure = begun.planElements(p)
	case kind == reflect.Struct:
		p.form = asStruct
		failure = begun.planFields(p)
	default:
		failure = fail(fmt.Errorf("a %v means nothing in another process", kind))
	}
	return p, failure
}

func (begun planner) planElements(p *plan) (failure *fault) {
	p.elem, failure = begun.plan(p.typ.Elem())
	return failure.at("[]")
}

func (begun planner) planFields(p *plan) *fault {
	for f := range p.typ.Fields() {
		if f.Name == "_" {
			continue // it can hold nothing
		}
		step := "." + f.Name
		if !f.IsExported() && !embedsStruct(f) {
			return fail(unexported(p.typ, begun[reflect.PointerTo(p.typ)] != nil)).at(step)
		}
		fieldPlan, failure := begun.plan(f.Type)
		if failure != nil {
			return failure.at(step)
		}
		p.fields = append(p.fields, field{fieldPlan, step, f.Index[0]})
	}
	return nil
}

// embedsStruct reports whether f lends its own fields to the struct that holds
// it. They may be exported even though the name of f's type is not.
func embedsStruct(f reflect.StructField) bool {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return f.Anonymous && t.Kind() == reflect.Struct
}

// isPlain reports whether t is free of pointers.
func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if !isPlain(f.Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128
}

func isPlainSlice(t reflect.Type) bool { return t.Kind() == reflect.Slice && isPlain(t.Elem()) }
