package ring

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/shmcomm/shmcomm/internal/sys"
)

var small = Shape{Records: 8, BodyBytes: 1024}

// nearWrap returns the ends of a ring whose counters are about to overflow.
func nearWrap(t *testing.T) (*Writer, *Reader) {
	mem := sys.Aligned(small.Size())
	w, err := NewWriter(mem, small)
	if err != nil {
		t.Fatal(err)
	}
	start := position(math.MaxUint32-20, math.MaxUint32-4095)
	for p := start.records() - uint32(small.Records); p != start.records(); p++ {
		w.cellAt(position(p, 0)).stamp.Store(p + 1)
	}
	w.consumed.Store(uint64(start))
	w.Resume(start)
	r, err := NewReader(mem, small)
	if err != nil {
		t.Fatal(err)
	}
	return w, r
}

func records(seed byte) func() (head, body []byte) {
	source := rand.NewChaCha8([32]byte{seed})
	sizes := rand.New(source)
	return func() (head, body []byte) {
		head = make([]byte, sizes.IntN(MaxHead+1))
		body = make([]byte, sizes.IntN(small.MaxBody()+1)>>sizes.IntN(4))
		source.Read(head)
		source.Read(body)
		return head, body
	}
}

func TestRecordsCrossTheWrapWholeAndInOrder(t *testing.T) {
	const count = 20000
	w, r := nearWrap(t)
	go func() {
		next := records(1)
		for range count {
			for head, body := next(); !w.TryWrite(head, body); {
				runtime.Gosched()
			}
		}
	}()
	next := records(1)
	for i := range count {
		for !r.Ready() {
			runtime.Gosched()
		}
		head, body, ok, err := r.Peek()
		wantHead, wantBody := next()
		if !ok || err != nil || !bytes.Equal(head, wantHead) || !bytes.Equal(body, wantBody) {
			t.Fatalf("record %d differs (ok %v, error %v)", i, ok, err)
		}
		r.Release()
	}
	if r.Ready() {
		t.Error("a record was doubled")
	}
}

func TestFullRingRefusesUntilReleased(t *testing.T) {
	w, r := nearWrap(t)
	for i := range small.Records {
		if !w.TryWrite([]byte{byte(i)}, nil) {
			t.Fatalf("no room for record %d", i)
		}
	}
	r.Peek()
	if w.TryWrite(nil, nil) {
		t.Fatal("wrote over a record that was not released")
	}
	r.Release()
	if !w.TryWrite(nil, nil) {
		t.Fatal("no room after a release")
	}
}

func TestHalfWrittenRecordIsInvisible(t *testing.T) {
	w, r := nearWrap(t)
	w.cellAt(w.next).lengths = 5
	if _, _, ok, err := r.Peek(); ok || err != nil {
		t.Fatalf("Peek = %v, %v", ok, err)
	}
}

func TestImpossibleLengthIsCorruption(t *testing.T) {
	for _, lengths := range []uint32{MaxHead + 1, uint32(small.MaxBody()+1) << 8} {
		w, r := nearWrap(t)
		c := w.cellAt(w.next)
		c.lengths = lengths
		c.stamp.Store(w.next.records() + 1)
		if _, _, _, err := r.Peek(); !errors.Is(err, ErrCorrupt) {
			t.Errorf("lengths %#x: %v", lengths, err)
		}
	}
}

func TestResumeStepsOverADeadWritersRecord(t *testing.T) {
	first, r := nearWrap(t)
	second, noted := *first, first.Position()
	first.TryWrite([]byte("a"), make([]byte, 300))
	second.Resume(noted)
	second.TryWrite([]byte("b"), make([]byte, 300))
	for _, want := range []string{"a", "b"} {
		if head, _, _, _ := r.Peek(); string(head) != want {
			t.Fatalf("read %q, want %q", head, want)
		}
		r.Release()
	}
}

func TestBadShapeOrMemoryIsRefused(t *testing.T) {
	mem := sys.Aligned(small.Size() + 1)
	if _, err := NewReader(mem, Shape{Records: 3, BodyBytes: 256}); err == nil {
		t.Error("accepted 3 records")
	}
	for _, bad := range [][]byte{mem[:100], mem[1:]} {
		if _, err := NewWriter(bad, small); err == nil {
			t.Errorf("accepted %d bytes at %#x", len(bad), sys.Address(bad))
		}
	}
}
