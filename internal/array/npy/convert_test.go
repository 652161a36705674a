package npy

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shmcomm/shmcomm/half"
)

func typeFor[T any]() Type {
	t, err := TypeOf(reflect.TypeFor[T]())
	if err != nil {
		panic(err)
	}
	return t
}

// exactly spells a number, so that equal ones of different types are spelled alike.
func exactly(v reflect.Value) string {
	var number complex128
	switch h, isHalf := v.Interface().(half.Float16); {
	case isHalf:
		number = complex(float64(h.Float32()), 0)
	case v.CanInt():
		return fmt.Sprint(v.Int(), " 0")
	case v.CanUint():
		return fmt.Sprint(v.Uint(), " 0")
	case v.CanFloat():
		number = complex(v.Float(), 0)
	case v.CanComplex():
		number = v.Complex()
	case v.Bool():
		number = 1
	}
	if math.IsNaN(real(number)) {
		return "NaN"
	}
	return big.NewFloat(real(number)).Text('g', 1000) + " " + big.NewFloat(imag(number)).Text('g', 1000)
}

func TestEveryExactConversionIsMadeAndNoOther(t *testing.T) {
	const floats = " f8 c16"
	extremes := map[string]struct {
		values any
		fitIn  string
	}{
		"b1":  {[]bool{false, true}, "b1 u1 u2 u4 u8 i1 i2 i4 i8 f2 f4 c8" + floats},
		"u1":  {[]uint8{0, 255}, "u1 u2 u4 u8 i2 i4 i8 f2 f4 c8" + floats},
		"u2":  {[]uint16{1, math.MaxUint16}, "u2 u4 u8 i4 i8 f4 c8" + floats},
		"u4":  {[]uint32{1, math.MaxUint32}, "u4 u8 i8" + floats},
		"u8":  {[]uint64{1, math.MaxUint64}, "u8"},
		"i1":  {[]int8{-128, 127}, "i1 i2 i4 i8 f2 f4 c8" + floats},
		"i2":  {[]int16{math.MinInt16, math.MaxInt16}, "i2 i4 i8 f4 c8" + floats},
		"i4":  {[]int32{math.MinInt32, math.MaxInt32}, "i4 i8" + floats},
		"i8":  {[]int64{math.MinInt64, math.MaxInt64}, "i8"},
		"f2":  {[]half.Float16{1, 0x7bff, 0x8000, 0xfc00, 0x7e00}, "f2 f4 c8" + floats},
		"f4":  {[]float32{math.SmallestNonzeroFloat32, -math.MaxFloat32, float32(math.NaN())}, "f4 c8" + floats},
		"f8":  {[]float64{math.SmallestNonzeroFloat64, math.Inf(-1), 0.1}, floats},
		"c8":  {[]complex64{0.1 - 3i, math.MaxFloat32}, "c8 c16"},
		"c16": {[]complex128{0.1 - 3e300i}, "c16"},
	}
	for from, e := range extremes {
		values := reflect.ValueOf(e.values)
		for values.Len() < 2*batch+1 {
			values = reflect.AppendSlice(values, values)
		}
		for prefix, order := range map[string]binary.ByteOrder{"<": binary.LittleEndian, ">": binary.BigEndian} {
			src, _ := parseScalar(prefix + from)
			data, _ := binary.Append(nil, order, values.Interface())
			for to, other := range extremes {
				got := reflect.MakeSlice(reflect.TypeOf(other.values), values.Len(), values.Len())
				dst, _ := TypeOf(got.Type().Elem())
				c, err := NewConversion(dst, src)
				if fits := slices.Contains(strings.Fields(e.fitIn), to); fits != (err == nil) {
					t.Errorf("%s%s to %s: %v", prefix, from, to, err)
				} else if fits {
					converted := data
					if c.Needed() {
						converted = c.Do(slices.Repeat([]byte{0xff}, values.Len()*dst.Size), data, values.Len())
					}
					_, err := binary.Decode(converted, binary.LittleEndian, got.Interface())
					for _, i := range []int{0, 1, 2, 3, 4, batch - 1, batch, values.Len() - 1} {
						if err != nil || exactly(got.Index(i)) != exactly(values.Index(i)) {
							t.Errorf("%s%s to %s: %v became %v, %v", prefix, from, to, values.Index(i), got.Index(i), err)
						}
					}
				}
			}
		}
	}
}

func TestRecordsMatchOnlyWithTheSameFields(t *testing.T) {
	type point struct {
		ID int32
		At struct{ XY [2]float32 }
	}
	const at = "('At', [('XY', 'f4', (2,))])"
	for descr, want := range map[string]string{
		"[" + at + ", ('ID', '>i2')]":                  "<nil>",
		"[" + at + ", ('id', 'i4')]":                   "struct{At struct{XY [2]float32}; id int32}, not struct{ID int32; At",
		"[" + at + "]":                                 "structured type",
		"[" + at + ", ('ID', 'i4'), ('N', 'i4')]":      "structured type",
		"[('ID', 'i4'), ('ID', 'i4')]":                 "structured type",
		"[" + at + ", ('ID', 'i4', (1,))]":             "structured type",
		"[('ID', 'i4'), ('At', [('XY', 'f8', (2,))])]": "a field At of a field XY of the type '<f8', not float32",
		"<i4": "the type '<i4', not struct{",
	} {
		h, _ := withDescr(descr)
		if _, err := NewConversion(typeFor[point](), h.Type); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v; want %s", descr, err, want)
		}
	}
}
