package codec

import (
	"fmt"
	"hash/fnv"
	"reflect"
	"slices"
	"strings"
)

// layoutBits is the part of a fingerprint that ignores fields' names and floats' formats.
// A rank that does not know a peer's type can tell from it how that differs from its own.
const layoutBits uint64 = 0xffffff << 40

// Fingerprint is the same, in any program, for types of the same [Structure] and size.
func Fingerprint(t reflect.Type) uint64 { return fingerprintOf(layoutOf(t), Structure(t)) }

// Qualify returns a fingerprint that depends on an argument too.
func Qualify(fingerprint uint64, argument string) uint64 {
	return fingerprintOf(fmt.Sprintf("%x, %s", fingerprint&layoutBits, argument), fmt.Sprintf("%x", fingerprint))
}

func fingerprintOf(layout, rest string) uint64 {
	hash := fnv.New64a()
	fmt.Fprintln(hash, layout)
	ofLayout := hash.Sum64() * 0x9e3779b97f4a7c15 // FNV's high bits hardly depend on the last bytes
	fmt.Fprintln(hash, rest)
	return ofLayout&layoutBits | hash.Sum64()&^layoutBits
}

// SameLayout reports whether two types differ at most in fields' names and in the formats of 16-bit floats.
func SameLayout(a, b uint64) bool { return (a^b)&layoutBits == 0 }

// Structure spells out t as Go would if no type had a name: "struct{Lat float64; Lon float16}".
func Structure(t reflect.Type) string {
	var d describer
	d.describe(t, nil)
	return d.String()
}

func layoutOf(t reflect.Type) string {
	d := describer{layoutOnly: true}
	d.describe(t, nil)
	return d.String()
}

type describer struct {
	strings.Builder
	layoutOnly bool // give sizes, and neither fields' names nor floats' formats
}

// describe spells out t. Enclosing lists the types being spelled, so that a recursive one refers back by depth.
func (d *describer) describe(t reflect.Type, enclosing []reflect.Type) {
	if depth := slices.Index(enclosing, t); depth >= 0 {
		fmt.Fprintf(d, "^%d", depth)
		return
	}
	enclosing = append(enclosing, t)
	// Where functions define the encoding, only the name can stand for it.
	switch {
	case customOf(t) != nil:
		fmt.Fprintf(d, "codec(%s)", fullName(t))
		return
	case marshalerOf(t) != nil:
		fmt.Fprintf(d, "%s.%s", t.PkgPath(), t.Name())
		return
	case d.layoutOnly:
		fmt.Fprintf(d, "%d:", t.Size())
	}
	switch kind, half := t.Kind(), HalfOf(t); {
	case half != NotHalf && d.layoutOnly:
		fmt.Fprint(d, reflect.Uint16)
	case half != NotHalf:
		fmt.Fprint(d, half)
	case kind == reflect.Struct:
		d.describeFields(t, enclosing)
	case kind == reflect.Map:
		d.WriteString("map[")
		d.describe(t.Key(), enclosing)
		d.WriteString("]")
		d.describe(t.Elem(), enclosing)
	case kind == reflect.Array:
		fmt.Fprintf(d, "[%d]", t.Len())
		d.describe(t.Elem(), enclosing)
	case kind == reflect.Slice:
		d.WriteString("[]")
		d.describe(t.Elem(), enclosing)
	case kind == reflect.Pointer:
		d.WriteString("*")
		d.describe(t.Elem(), enclosing)
	default:
		fmt.Fprint(d, kind)
	}
}

func (d *describer) describeFields(t reflect.Type, enclosing []reflect.Type) {
	d.WriteString("struct{")
	for field := range t.Fields() {
		if field.Index[0] > 0 {
			d.WriteString("; ")
		}
		if !d.layoutOnly {
			d.WriteString(field.Name + " ")
		}
		d.describe(field.Type, enclosing)
	}
	d.WriteString("}")
}
