package frame

import (
	"bytes"
	"slices"
	"testing"
	"unsafe"

	"github.com/shmcomm/shmcomm/internal/job"
	"github.com/shmcomm/shmcomm/internal/ring"
	"github.com/shmcomm/shmcomm/internal/sys"
)

func TestHeadsEndBetweenFields(t *testing.T) {
	var h Head
	got := [...]uintptr{unsafe.Sizeof(h.Envelope), unsafe.Offsetof(h.Elements), unsafe.Offsetof(h.Call), unsafe.Sizeof(h)}
	if want := [...]uintptr{EnvelopeLen, shortLen, longLen, MaxLen}; got != want {
		t.Errorf("the parts of a head end at %v, want %v", got, want)
	}
	if MaxLen > ring.MaxHead || job.MaxRanksPerHost > 1<<BufferShift {
		t.Error("a head has outgrown a cell, or a local rank its bits")
	}
}

func TestEveryKindIsValidAtJustItsLength(t *testing.T) {
	for kind := range Kinds {
		for traffic := range Traffics {
			h := Of(kind)
			if h.Traffic = traffic; h.Len() < EnvelopeLen {
				t.Errorf("kind %d has no length", kind)
			}
			for length := range MaxLen + 2 {
				if h.Valid(length) != (length == h.Len()) {
					t.Errorf("kind %d of traffic %d has %d bytes, and Valid(%d) is %v", kind, traffic, h.Len(), length, h.Valid(length))
				}
			}
		}
	}
}

func TestASizeThatMeansSomethingTravels(t *testing.T) {
	for _, kind := range []Kind{RTS, Credit, Shrink, Relieved, Left} {
		var got Head
		sent := Head{Envelope: Envelope{Kind: kind}, Size: 3}
		if copy(sys.BytesOf(&got), sent.Bytes()); got != sent {
			t.Errorf("kind %d arrives with a size of %d", kind, got.Size)
		}
	}
}

func TestHeadsThatMakeNoSenseAreNotValid(t *testing.T) {
	for name, h := range map[string]Head{
		"a kind that never travels": Of(Lost),
		"an unmatched message":      {Envelope: Envelope{Kind: Eager, Traffic: Unmatched}},
		"unmatched credit":          {Envelope: Envelope{Kind: Credit, Traffic: Unmatched}},
		"unknown traffic":           {Envelope: Envelope{Kind: Data, Traffic: Unmatched + 1}},
		"a negative size":           {Envelope: Envelope{Kind: Credit}, Size: -1},
		"a negative count":          {Envelope: Envelope{Kind: RTS}, Elements: -1},
	} {
		for length := range MaxLen + 1 {
			if h.Valid(length) {
				t.Errorf("%s is valid with %d bytes", name, length)
			}
		}
	}
}

// FuzzHead checks that a valid head is safe to act on, and that what lies after it does not count.
func FuzzHead(f *testing.F) {
	for kind := range Kinds {
		for traffic := range Unmatched + 1 {
			h := Head{Envelope: Envelope{Kind: kind, Traffic: traffic}, Size: 3, Elements: 3}
			f.Add(slices.Clone(h.Bytes()))
		}
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		var clean, h Head
		copy(sys.BytesOf(&h), bytes.Repeat([]byte{0xff}, MaxLen))
		copy(sys.BytesOf(&h), raw)
		copy(sys.BytesOf(&clean), raw)
		if h.Valid(len(raw)) != clean.Valid(len(raw)) {
			t.Fatal("Valid depends on bytes that did not arrive")
		}
		if !h.Valid(len(raw)) {
			return
		}
		if !bytes.Equal(h.Bytes(), raw) {
			t.Errorf("it would travel on as %x", h.Bytes())
		}
		if count, size := h.Extent(nil); h.Kind <= RTS && (count < 0 || size < 0) {
			t.Errorf("its message has %d elements in %d bytes", count, size)
		}
	})
}
