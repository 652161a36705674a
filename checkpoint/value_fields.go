package checkpoint

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A member is a struct's field in its JSON object, named by the rules of encoding/json.
type member struct {
	name   string
	path   string // as Go spells it: ".Inner.Step"
	index  []int  // through embedded structs
	tagged bool   // with its name
	omit   bool   // if it is zero
	quoted bool   // its JSON is put in a string

	// unexported is a field that is stored by no name, and that Save refuses.
	unexported bool
}

func isSkipped(field reflect.StructField) bool {
	return field.Name == "_" || field.Tag.Get("json") == "-"
}

// pointee is what t points to, or else t.
func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func isUnexported(field reflect.StructField) bool {
	return !field.IsExported() && !isSkipped(field) && !(field.Anonymous && pointee(field.Type).Kind() == reflect.Struct)
}

var (
	memberName  = regexp.MustCompile(`^[\pL\p{Nd}!#$%&()*+\-./:;<=>?@\[\]^_{|}~ ]+$`)
	memberLists sync.Map // reflect.Type to []member
)

// membersOf returns a struct's, in order. Of fields with one name, it has the shallowest,
// or of those the tagged one, if that leaves just one.
func membersOf(t reflect.Type) []member {
	if list, ok := memberLists.Load(t); ok {
		return list.([]member)
	}
	all := allMembers(member{}, []reflect.Type{t})
	list := slices.DeleteFunc(slices.Clone(all), func(m member) bool {
		return !m.unexported && slices.ContainsFunc(all, func(rival member) bool {
			return rival.name == m.name && rival.path != m.path &&
				(len(rival.index) < len(m.index) || len(rival.index) == len(m.index) && (rival.tagged || !m.tagged))
		})
	})
	memberLists.Store(t, list)
	return list
}

// allMembers lists the fields of the last of the structs, each of which embeds the next.
func allMembers(outer member, structs []reflect.Type) (all []member) {
	for field := range structs[len(structs)-1].Fields() {
		options := strings.Split(field.Tag.Get("json"), ",")
		tag, options, inner := memberName.FindString(options[0]), options[1:], pointee(field.Type)
		m := member{path: outer.path + "." + field.Name, index: slices.Concat(outer.index, field.Index)}
		switch {
		case isSkipped(field):
		case isUnexported(field):
			m.unexported = true
			all = append(all, m)
		case field.Anonymous && tag == "" && inner.Kind() == reflect.Struct && !isBinary(inner):
			if !slices.Contains(structs, inner) {
				all = append(all, allMembers(m, append(structs, inner))...)
			}
		default:
			m.name, m.tagged = cmp.Or(tag, field.Name), tag != ""
			m.omit = slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
			m.quoted = slices.Contains(options, "string") && isScalar(inner) && !marshalsItself(inner)
			all = append(all, m)
		}
	}
	return all
}

func isScalar(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return zero.CanInt() || zero.CanUint() || zero.CanFloat() || t.Kind() == reflect.Bool || t.Kind() == reflect.String
}

// in returns the member of v. An embedded pointer on the way that is nil is filled if create is set, and otherwise there is none.
func (m member) in(v reflect.Value, create bool) (_ reflect.Value, found bool) {
	for _, i := range m.index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() && !create {
				return v, false
			} else if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = fieldOf(v, i)
	}
	return v, true
}
