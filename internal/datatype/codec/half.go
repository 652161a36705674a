package codec

import (
	"math"
	"reflect"
	"sync"
)

// A Half is a format of 16-bit float. Go has none, so packages define them as integers.
type Half uint8

const (
	NotHalf  Half = iota
	Float16       // IEEE binary16
	BFloat16      // the upper half of a float32
)

func (format Half) String() string {
	return [...]string{"no 16-bit float", "float16", "bfloat16"}[format]
}

// Fingerprint is that of every type in the format.
func (format Half) Fingerprint() uint64 {
	return fingerprintOf(layoutOf(reflect.TypeFor[uint16]()), format.String())
}

var halves sync.Map // reflect.Type → Half

// HalfOf recognises a 16-bit integer type whose method Float32() float32 agrees with
// one of the formats on every value, whichever module defines it.
func HalfOf(t reflect.Type) Half {
	if t.Kind() != reflect.Uint16 && t.Kind() != reflect.Int16 {
		return NotHalf
	}
	if known, ok := halves.Load(t); ok {
		return known.(Half)
	}
	found := NotHalf
	for _, format := range []Half{Float16, BFloat16} {
		if format.describes(t) {
			found = format
		}
	}
	halves.Store(t, found)
	return found
}

func (format Half) describes(t reflect.Type) bool {
	defer func() { _ = recover() }() // a method that takes only some values is no float's
	p := reflect.New(t)
	value, ok := p.Interface().(interface{ Float32() float32 })
	if !ok {
		return false
	}
	for bits := range 1 << 16 {
		if v := p.Elem(); v.CanUint() {
			v.SetUint(uint64(bits))
		} else {
			v.SetInt(int64(int16(bits)))
		}
		got, want := float64(value.Float32()), format.widen(uint16(bits))
		if got != want && !(math.IsNaN(got) && math.IsNaN(want)) {
			return false
		}
	}
	return true
}

// widen is the format's definition.
func (format Half) widen(bits uint16) float64 {
	if format == BFloat16 {
		return float64(math.Float32frombits(uint32(bits) << 16))
	}
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return sign * math.Inf(1)
	}
	return math.NaN()
}
