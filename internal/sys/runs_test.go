package sys

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopyRunsMovesJustTheRuns(t *testing.T) {
	for size := 1; size <= 40; size++ {
		inner := Loop{Count: 3, DstStep: size + 1, SrcStep: size + 5}
		outer := Loop{Count: 2, DstStep: 4*size + 7, SrcStep: 3*size + 15}
		src := make([]byte, outer.SrcStep+2*inner.SrcStep+size)
		rand.NewChaCha8([32]byte{}).Read(src)
		got := make([]byte, outer.DstStep+2*inner.DstStep+size)
		want := bytes.Clone(got)
		for i := range outer.Count {
			for j := range inner.Count {
				copy(want[i*outer.DstStep+j*inner.DstStep:][:size], src[i*outer.SrcStep+j*inner.SrcStep:])
			}
		}
		if CopyRuns(got, src, size, inner, outer); !bytes.Equal(got, want) {
			t.Errorf("runs of %d: got %x; want %x", size, got, want)
		}
		func() {
			defer func() { _ = recover() }()
			CopyRuns(got[1:], src, size, inner, outer)
			t.Errorf("runs of %d went past the end of dst", size)
		}()
	}
}
