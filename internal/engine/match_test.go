package engine

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func randomPattern(r *rand.Rand) pattern {
	return patternsFor(r.Int32N(5), r.Int32N(12))[max(0, r.IntN(8)-4)]
}

// Both tests let the queue grow well past scanLimit and shrink again, and
// compare it with a plain search.

func TestArrivalsMatchTheOldest(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	var queue arrivals
	var model []*message
	for i := range 50000 {
		if r.IntN(100) < 20+i/500%2*50 {
			m := new(message)
			m.head.source, m.head.tag = r.Int32N(5), r.Int32N(12)
			queue.add(m)
			model = append(model, m)
			continue
		}
		p := randomPattern(r)
		got := queue.find(p)
		want := slices.IndexFunc(model, func(m *message) bool { return p.accepts(m.head.source, m.head.tag) })
		if slices.Index(model, got) != want {
			t.Fatalf("step %d: found message %d, not %d", i, slices.Index(model, got), want)
		}
		if got != nil {
			queue.remove(got)
			model = slices.Delete(model, want, want+1)
		}
	}
}

func TestReceivesMatchTheOldestEvenAfterARestore(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	var queue seekers
	var model []*request
	for i := range 50000 {
		if r.IntN(100) < 20+i/500%2*50 {
			receive := new(request)
			receive.want, receive.order = randomPattern(r), uint64(i)
			queue.add(receive)
			model = append(model, receive)
			continue
		}
		source, tag := r.Int32N(5), r.Int32N(12)
		got := queue.find(source, tag)
		want := slices.IndexFunc(model, func(r *request) bool { return r.want.accepts(source, tag) })
		if slices.Index(model, got) != want {
			t.Fatalf("step %d: found receive %d, not %d", i, slices.Index(model, got), want)
		}
		if got == nil {
			continue
		}
		if queue.remove(got); r.IntN(10) == 0 {
			queue.add(got)
		} else {
			model = slices.Delete(model, want, want+1)
		}
	}
}
