package sys

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopiesEqualTheBuiltInAtAnyLengthAndAlignment(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	r := rand.New(source)
	from := make([]byte, 10000)
	source.Read(from)
	for range 3000 {
		src := from[r.IntN(200):][:r.IntN(9000)>>r.IntN(6)]
		start, room := r.IntN(200), max(len(src)+r.IntN(5)-2, 0)
		want := make([]byte, len(from))
		copy(want[start:][:room], src)
		for name, move := range map[string]func(dst, src []byte){"Stream": Stream, "CopyOwning": CopyOwning} {
			got := make([]byte, len(from))
			if move(got[start:][:room], src); !bytes.Equal(got, want) {
				t.Fatalf("%s differs with %d bytes into %d at offset %d", name, len(src), room, start)
			}
		}
	}
}
