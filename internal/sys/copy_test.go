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
	overwrite := func(dst, src []byte) { Overwrite(dst, src) }
	for range 3000 {
		src := from[r.IntN(200):][:r.IntN(9000)>>r.IntN(6)]
		start, slack := r.IntN(200), r.IntN(2)*r.IntN(100)
		for name, move := range map[string]func(dst, src []byte){"Stream": Stream, "CopyOwning": CopyOwning, "Overwrite": overwrite} {
			got := bytes.Repeat([]byte{1}, len(from))
			want := bytes.Clone(got)
			move(got[start:][:len(src)+slack], src)
			copy(want[start:], src)
			copy(want[start+len(src):][:slack], got[start+len(src):]) // it may spoil these
			if !bytes.Equal(got, want) {
				t.Fatalf("%s differs with %d bytes and %d to spare at offset %d", name, len(src), slack, start)
			}
		}
	}
}
