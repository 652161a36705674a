package match

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/shmcomm/shmcomm/internal/frame"
)

func randomKey(r *rand.Rand) Key { return Key{r.Int32N(5), r.Int32N(12)} }

// randomReceive is sometimes a wildcard.
func randomReceive(r *rand.Rand) Key { return randomKey(r).accepters()[max(0, r.IntN(8)-4)] }

// grows lets a queue get well past scanLimit and shrink again, as the steps go by.
func grows(r *rand.Rand, step int) bool { return r.IntN(100) < 20+step/500%2*50 }

func TestUnexpectedMatchesTheOldest(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var queue Unexpected
	var model []*Message
	for i := range 50000 {
		if grows(r, i) {
			key := randomKey(r)
			m := NewMessage(&frame.Head{Envelope: frame.Envelope{Source: key.Source, Tag: key.Tag}}, nil)
			queue.Add(m)
			model = append(model, m)
			continue
		}
		key := randomReceive(r)
		got := queue.Find(key)
		want := slices.IndexFunc(model, func(m *Message) bool { return key.Accepts(m.Key()) })
		if slices.Index(model, got) != want || got != nil && !got.Queued() {
			t.Fatalf("step %d: found message %d, not %d", i, slices.Index(model, got), want)
		}
		if got != nil {
			queue.Remove(got)
			got.Free()
			model = slices.Delete(model, want, want+1)
		}
	}
	if !slices.Equal(slices.Collect(queue.All), model) {
		t.Error("All does not yield what is left, in order")
	}
}

func TestPostedMatchesTheOldestEvenAfterARestore(t *testing.T) {
	type request struct{ Receive[request] }
	r := rand.New(rand.NewPCG(2, 2))
	var queue Posted[request]
	var model []*request
	for i := range 50000 {
		if grows(r, i) {
			added := new(request)
			added.Owner, added.Key, added.Order = added, randomReceive(r), uint64(i+1)
			queue.Add(&added.Receive)
			model = append(model, added)
			continue
		}
		key := randomKey(r)
		got := queue.Find(key)
		want := slices.IndexFunc(model, func(r *request) bool { return r.Key.Accepts(key) })
		if (got == nil) != (want < 0) || got != nil && got.Owner != model[want] {
			t.Fatalf("step %d: found %+v, not receive %d", i, got, want)
		}
		if got == nil {
			continue
		}
		if queue.Remove(got); r.IntN(10) == 0 {
			queue.Restore(got)
		} else {
			model = slices.Delete(model, want, want+1)
		}
	}
	if !slices.Equal(slices.Collect(queue.All), model) {
		t.Error("All does not yield what is left, in order")
	}
}

// Credits count on both bounds.
func TestMessageTakesLittleMoreThanItsBody(t *testing.T) {
	if size := unsafe.Sizeof(Message{}); size > Overhead {
		t.Errorf("a message takes %d bytes", size)
	}
	for size := range 128<<10 + 1 {
		class, capacity := bodyClass(size)
		if again, _ := bodyClass(capacity); capacity < size || capacity > size+max(size/8, 16) || again != class {
			t.Fatalf("%d bytes get %d in class %d, and go back to class %d", size, capacity, class, again)
		}
	}
}

func TestReusedMessageHoldsJustItsOwnFrame(t *testing.T) {
	for size := 300; size >= 0; size-- {
		h, body := frame.Head{Envelope: frame.Envelope{Tag: int32(size)}}, bytes.Repeat([]byte{byte(size)}, size)
		m := NewMessage(&h, body)
		if m.Head.Envelope != h.Envelope || !bytes.Equal(m.Body, body) || m.Queued() {
			t.Fatalf("a frame of %d bytes became %+v", size, m)
		}
		m.Free()
	}
}
