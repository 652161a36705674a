package npy

import (
	"bytes"
	"slices"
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
		if err != nil || h.Check(Type{Descr: "<f8"}, []int{3, 4}) != nil {
			t.Errorf("%q: %+v, %v", text, h, err)
		}
	}
}

// Whatever is accepted has a shape that survives being written again.
func FuzzReadHeader(f *testing.F) {
	f.Add(Encode("<f8", []int{3}))
	f.Add(Encode("|b1", nil))
	f.Add(withText("{'descr': [('shape', '<f8', (2,))], 'fortran_order': True, 'shape': (1, 2)}"))
	f.Add(withText("{'descr': '<f8', 'shape': (-1,), 'shape': (99999999999999999999,)}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := ReadHeader(bytes.NewReader(data))
		if err != nil || len(h.Shape) > 100 {
			return
		}
		_ = h.Check(Type{Descr: "<f8"}, nil) // it must not panic
		again, err := ReadHeader(bytes.NewReader(Encode("<f8", h.Shape)))
		if err != nil || !slices.Equal(again.Shape, h.Shape) || len(again.Raw)%alignment != 0 {
			t.Errorf("%+v became %+v, %v", h, again, err)
		}
	})
}
