package codec

import (
	"fmt"
	"hash/fnv"
	"io"
	"reflect"
	"slices"
)

// Fingerprint is the same, in any program, for types of the same structure.
func Fingerprint(t reflect.Type) uint64 {
	hash := fnv.New64a()
	describe(hash, t, nil)
	return hash.Sum64()
}

// describe spells out t without its names. Enclosing lists the types being
// spelled, so that a recursive one refers back by depth.
func describe(out io.Writer, t reflect.Type, enclosing []reflect.Type) {
	if depth := slices.Index(enclosing, t); depth >= 0 {
		fmt.Fprintf(out, "^%d", depth)
		return
	}
	enclosing = append(enclosing, t)
	// Where functions define the encoding, only the name can stand for it.
	switch {
	case customOf(t) != nil:
		fmt.Fprintf(out, "codec %s()", fullName(t))
		return
	case marshalerOf(t) != nil:
		fmt.Fprintf(out, "%s.%s()", t.PkgPath(), t.Name())
		return
	}
	fmt.Fprintf(out, "%s/%d(", t.Kind(), t.Size())
	switch t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			describe(out, field.Type, enclosing)
		}
	case reflect.Map:
		describe(out, t.Key(), enclosing)
		describe(out, t.Elem(), enclosing)
	case reflect.Array, reflect.Slice, reflect.Pointer:
		describe(out, t.Elem(), enclosing)
	}
	fmt.Fprint(out, ")")
}
