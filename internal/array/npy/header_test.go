package npy

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func withText(text string) []byte {
	return append([]byte{0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, byte(len(text)), 0}, text...)
}

func TestHeadersOfOtherWritersAreRead(t *testing.T) {
	for _, text := range []string{
		"{'descr': '<f8', 'fortran_order': False, 'shape': (3L, 4L), }    \n",
		`{"shape":(3,4,),"fortran_order":False,"descr":"<f8"}`,
	} {
		h, err := ReadHeader(bytes.NewReader(withText(text)))
		if err != nil || h.Type.Descr() != "<f8" || h.Fortran || !slices.Equal(h.Shape, []int{3, 4}) {
			t.Errorf("%q: %+v, %v", text, h, err)
		}
	}
}

func withDescr(descr string) (*Header, error) {
	return ReadHeader(bytes.NewReader(Encode(descr, []int{1})))
}

func TestATypeMayBeSpelledInAnyWay(t *testing.T) {
	for want, spellings := range map[string]string{
		"<f8": "f8 =f8 |f8 <d d float64 float double", ">f8": ">f8 >d", "<f2": "e half float16", "<c8": "F complex64",
		"|b1": "? b1 bool >b1", "|i1": "b <i1 int8", "|u1": "B >u1 uint8", "<i4": "i int32", "<i8": "l q int", ">u2": ">H",
	} {
		for spelling := range strings.FieldsSeq(spellings) {
			if h, err := withDescr(spelling); err != nil || h.Type.Descr() != want {
				t.Errorf("%q: %+v, %v; want %s", spelling, h, err, want)
			}
		}
	}
}

func TestNamesOfFieldsAreDecoded(t *testing.T) {
	for descr, want := range map[string]string{
		"[('\xe9', 'f8')]": "struct{é float64}",
		`[(u'\xe9\u6e29', 'f8'), ("it's]", 'f4', (2L,))]`:    "struct{é温 float64; it's] [2]float32}",
		"[(('a title', 'x'), 'i2'), ('', '|V6'), ('y', [])]": "struct{x int16; y struct{}}",
	} {
		if h, err := withDescr(descr); err != nil || h.Type.Name() != want {
			t.Errorf("%q: %+v, %v; want %s", descr, h, err, want)
		}
	}
}

func TestTypesPastTheLimitsAreRefused(t *testing.T) {
	for _, descr := range []string{
		strings.Repeat("[('a', ", maxDepth/2) + "'f8'" + strings.Repeat(")]", maxDepth/2),
		"[('a', 'f8', (4294967296, 4294967296))]", "[('', '|V2147483647'), ('a', 'f8')]", "V-1", "<",
	} {
		if _, err := withDescr(descr); !strings.Contains(fmt.Sprint(err), "makes no sense") {
			t.Errorf("%.80q: %v", descr, err)
		}
	}
	h, _ := withDescr("[('A', 'f8'), ('', '|V1048577')]")
	if _, err := h.Match(typeFor[struct{ A float64 }](), h.Shape); !strings.Contains(fmt.Sprint(err), "1048577 bytes of padding") {
		t.Error(err)
	}
	long := reflect.StructOf([]reflect.StructField{{Name: strings.Repeat("A", maxDescr), Type: reflect.TypeFor[int]()}})
	if _, err := TypeOf(long); !strings.Contains(fmt.Sprint(err), "the limit is 60000") {
		t.Error(err)
	}
}

func TestATypeIsWrittenOnlyIfItCanBeReadBack(t *testing.T) {
	record := func(of reflect.Type) reflect.Type {
		return reflect.StructOf([]reflect.StructField{{Name: "A", Type: of}})
	}
	deepest := reflect.TypeFor[float64]()
	for range 99 {
		deepest = record(deepest)
	}
	described, err := TypeOf(deepest)
	if err == nil {
		_, err = ReadHeader(bytes.NewReader(Encode(described.Descr(), nil)))
	}
	if err != nil {
		t.Errorf("the deepest record: %v", err)
	}
	for _, past := range []reflect.Type{record(deepest), record(reflect.TypeFor[[1 << 28]float64]())} {
		if _, err := TypeOf(past); !strings.Contains(fmt.Sprint(err), "99 deep") {
			t.Errorf("%.40s: %v", past, err)
		}
	}
}

// Whatever is accepted has a shape that survives being written again.
func FuzzReadHeader(f *testing.F) {
	f.Add(Encode("<f8", []int{3}))
	f.Add(Encode("|b1", nil))
	f.Add(withText("{'descr': [('shape', '<f8', (2,))], 'fortran_order': True, 'shape': (1, 2)}"))
	f.Add(withText("{'descr': '<f8', 'shape': (-1,), 'shape': (99999999999999999999,)}"))
	shaped := typeFor[struct{ shape [2]complex128 }]()
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := ReadHeader(bytes.NewReader(data))
		if err != nil || len(h.Shape) > 100 {
			return
		}
		if c, err := h.Match(shaped, h.Shape); err == nil && c.Needed() { // it must not panic
			c.Do(make([]byte, shaped.Size), make([]byte, h.Type.Size), 1)
		}
		again, err := ReadHeader(bytes.NewReader(Encode("<f8", h.Shape)))
		if err != nil || !slices.Equal(again.Shape, h.Shape) || len(again.Raw)%alignment != 0 {
			t.Errorf("%+v became %+v, %v", h, again, err)
		}
	})
}
