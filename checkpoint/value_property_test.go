package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/internal/fault"
	"github.com/shmcomm/shmcomm/internal/testing/jobtest"
)

// These call what Save and Load do for a value, since Value cannot take a type that is made at run time.

// A maker makes random types and values.
type maker struct {
	*rand.Rand
	// hazards allows what may be refused: hidden fields, bad text, pointers to nil and types that an interface cannot name.
	hazards bool
}

func pick[T any](m maker, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m maker) leafType() reflect.Type {
	return reflect.TypeOf(pick[any](m, false, "", 0, int8(0), int64(0), uint8(0), uint64(0), float32(0), 0.0, complex64(0), 0i, []byte{}, time.Time{}))
}

func (m maker) makeType(depth int) reflect.Type {
	if depth == 0 {
		return pick(m, m.leafType(), m.leafType(), m.leafType(), anyType, pick(m, bigFloat, reflect.TypeFor[rand.PCG]()))
	}
	inner := m.makeType(m.IntN(depth))
	switch m.IntN(6) {
	case 0:
		return reflect.SliceOf(inner)
	case 1:
		return reflect.ArrayOf(m.IntN(3), inner)
	case 2:
		return reflect.MapOf(reflect.TypeOf(pick[any](m, "", int16(0), uint64(0))), inner)
	case 3:
		if m.hazards {
			return reflect.PointerTo(inner)
		}
		return reflect.PointerTo(m.makeStruct(depth))
	}
	return m.makeStruct(depth)
}

func (m maker) makeStruct(depth int) reflect.Type {
	var fields []reflect.StructField
	for _, i := range m.Perm(4)[:1+m.IntN(3)] {
		f, tag := reflect.StructField{Name: "ABCD"[i : i+1], Type: m.makeType(m.IntN(depth))}, ""
		if m.hazards {
			tag = pick(m, "", "", "", "A", "a", "B")
			if depth > 1 && m.IntN(2) == 0 {
				f.Type, f.Anonymous = m.makeStruct(depth-1), true
				f.Type = pick(m, f.Type, reflect.PointerTo(f.Type))
			}
		}
		f.Tag = reflect.StructTag(fmt.Sprintf(`json:"%s%s"`, tag, pick(m, "", "", ",omitempty", ",omitzero", ",string")))
		fields = append(fields, f)
	}
	return reflect.StructOf(fields)
}

func (m maker) float() float64 {
	return pick(m, m.NormFloat64(), m.NormFloat64(), math.Float64frombits(m.Uint64()), float64(m.Int64()),
		pick(m, math.Inf(1), math.Inf(-1), math.NaN(), -math.NaN(), math.Copysign(0, -1), math.SmallestNonzeroFloat64))
}

func (m maker) make(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	if m.IntN(6) == 0 {
		return v
	}
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Unix(m.Int64N(1<<33), m.Int64N(1e9)).UTC()
	case *big.Float:
		p.SetPrec(1+m.UintN(300)).SetMode(big.RoundingMode(m.IntN(6))).Quo(big.NewFloat(m.NormFloat64()), big.NewFloat(3))
	case *rand.PCG:
		p.Seed(m.Uint64(), m.Uint64())
	case *bool:
		*p = true
	case *string:
		if *p = pick(m, "a", "é<\"\x00", "+Inf", "NaN(7fc00000)", "1", "null"); m.hazards {
			*p = pick(m, *p, *p, *p, "\xff", "$int")
		}
	case *any:
		held := pick(m, m.leafType(), m.leafType(), reflect.SliceOf(m.leafType()), reflect.TypeFor[[]any](), reflect.TypeFor[map[string]any]())
		if m.hazards {
			held = pick(m, held, held, m.makeType(1))
		}
		v.Set(m.make(held))
	default:
		m.fill(v)
	}
	return v
}

func (m maker) fill(v reflect.Value) {
	switch t := v.Type(); {
	case v.CanInt():
		v.SetInt(int64(m.Uint64()) >> pick(m, 0, 9, 60))
	case v.CanUint():
		v.SetUint(m.Uint64() >> pick(m, 0, 9, 60))
	case v.CanFloat():
		v.SetFloat(m.float())
	case v.CanComplex():
		v.SetComplex(complex(m.float(), m.float()))
	case t.Kind() == reflect.Pointer:
		v.Set(m.make(t.Elem()).Addr())
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range m.IntN(3) {
			v.SetMapIndex(m.make(t.Key()), m.make(t.Elem()))
		}
	case t.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			field.Set(m.make(field.Type()))
		}
	default:
		if n := m.IntN(3); t.Kind() == reflect.Slice {
			v.Set(reflect.MakeSlice(t, n, n))
		}
		for i := range v.Len() {
			v.Index(i).Set(m.make(t.Elem()))
		}
	}
}

// spell puts all of a value in words. It is the tests' own idea of what is equal, and shares nothing with compare.
func spell(v reflect.Value) string {
	switch x := v.Interface().(type) {
	case nil:
		return "nil"
	case time.Time, rand.PCG:
		return fmt.Sprint(x)
	case big.Float:
		return fmt.Sprint(x.Text('p', 0), x.Prec(), x.Mode())
	}
	var parts []string
	switch kind := v.Kind(); {
	case kind == reflect.Interface:
		held := v.Elem()
		if held.CanInt() && big.NewFloat(float64(held.Int())).Cmp(new(big.Float).SetInt64(held.Int())) == 0 ||
			held.CanUint() && big.NewFloat(float64(held.Uint())).Cmp(new(big.Float).SetUint64(held.Uint())) == 0 ||
			held.CanFloat() && held.Float()-held.Float() == 0 {
			held = held.Convert(reflect.TypeFor[float64]())
		}
		return fmt.Sprintf("%s(%s)", held.Type(), spell(held))
	case v.CanFloat():
		return fmt.Sprintf("%x", math.Float64bits(v.Float()))
	case v.CanComplex():
		return fmt.Sprintf("%x+%xi", math.Float64bits(real(v.Complex())), math.Float64bits(imag(v.Complex())))
	case (kind == reflect.Pointer || kind == reflect.Map || kind == reflect.Slice) && v.IsNil():
		return "nil"
	case kind == reflect.Pointer:
		return "&" + spell(v.Elem())
	case kind == reflect.Map:
		elements := map[string]string{}
		for key, element := range v.Seq2() {
			elements[spell(key)] = spell(element)
		}
		return fmt.Sprint(elements)
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			parts = append(parts, spell(field))
		}
	case kind == reflect.Slice, kind == reflect.Array:
		for _, element := range v.Seq2() {
			parts = append(parts, spell(element))
		}
	default:
		return fmt.Sprintf("%#v", v)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// eachValue has check try random values, and report whether each was of use.
func eachValue(t *testing.T, check func(v reflect.Value, hazards bool) (used bool, err error)) {
	rounds, used := jobtest.Rounds(3000, 100_000), 0
	for seed := range rounds {
		m := maker{rand.New(rand.NewPCG(uint64(seed), 0)), seed%2 == 1}
		v := m.make(m.makeType(m.IntN(5)))
		ok, err := check(v, m.hazards)
		if err != nil {
			t.Fatalf("seed %d: %v\n%s\n%s", seed, err, v.Type(), spell(v))
		} else if ok {
			used++
		}
	}
	if used < rounds/2 || used == rounds {
		t.Errorf("%d of %d values were of use", used, rounds)
	}
}

func TestWhateverIsSavedLoadsEqual(t *testing.T) {
	eachValue(t, func(v reflect.Value, hazards bool) (bool, error) {
		encoded, err := encodeValue(v.Addr())
		if err != nil {
			if hazards && errors.Is(err, fault.ErrInvalid) && !strings.Contains(err.Error(), "panicked") {
				return false, nil
			}
			return false, err
		}
		loaded, err := decodeValue(v.Type(), encoded, version)
		if err == nil && spell(loaded) != spell(v) {
			err = fmt.Errorf("%s loaded as %s", encoded, spell(loaded))
		}
		return true, err
	})
}

// Version 1 has what json.Marshal made of a value, if json.Unmarshal took it back.
func TestWhateverVersion1CouldHoldLoadsWhole(t *testing.T) {
	number := regexp.MustCompile(`[\d.]+(e[+-]\d+)?`)
	outline := func(text []byte) string { return number.ReplaceAllString(string(text), "0") }
	eachValue(t, func(v reflect.Value, _ bool) (bool, error) {
		encoded, err := json.Marshal(v.Addr().Interface())
		plain := reflect.New(v.Type())
		if err != nil || json.Unmarshal(encoded, plain.Interface()) != nil || strings.Contains(v.Type().String(), "PCG") {
			return false, nil
		}
		loaded, err := decodeValue(v.Type(), encoded, 1)
		if err != nil || spell(loaded) == spell(plain.Elem()) {
			return true, err
		}
		// It may differ only by keeping digits that json.Unmarshal drops.
		again, _ := json.Marshal(loaded.Addr().Interface())
		expected, _ := json.Marshal(plain.Interface())
		if !slices.Equal(longNumbers(again), longNumbers(encoded)) || outline(again) != outline(expected) {
			err = fmt.Errorf("%s loaded as %s", encoded, again)
		}
		return true, err
	})
}

// longNumbers returns the long runs of digits in some JSON. One that equals a float64 is spelled as that would be.
func longNumbers(text []byte) []string {
	runs := regexp.MustCompile(`\d{15,}`).FindAllString(string(text), -1)
	for i, run := range runs {
		if f, _ := strconv.ParseFloat(run, 64); strconv.FormatFloat(f, 'f', 0, 64) == run {
			runs[i] = strconv.FormatFloat(f, 'f', -1, 64)
		}
	}
	slices.Sort(runs)
	return runs
}
