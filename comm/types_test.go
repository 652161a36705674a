package comm_test

import (
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
)

type particle struct {
	Position [3]float64
	charge   int8
}

type record struct {
	Name   string
	When   time.Time
	Amount *big.Int
	Parts  map[string][]int
	Next   *record
}

// passOn sends v round the ring, and returns what arrives as an R.
func passOn[R, S any](r *rank, v S) (R, comm.Status, error) {
	sent := background(func() error { return comm.SendValue(r.ctx, r.c, v, r.next(), 5) })
	got, status, err := comm.RecvValue[R](r.ctx, r.c, r.previous(), 5)
	ok(sent())
	return got, status, err
}

func survives[T any](r *rank, v T, count int) {
	got, status, err := passOn[T](r, v)
	check(reflect.DeepEqual(must(got, err), v), "a %T changed on the way: %.200v", v, got)
	equal(status, comm.Status{Source: r.previous(), Tag: 5, Count: count})
}

func TestValuesArriveIntact(t *testing.T) {
	everywhere(t, func(r *rank) {
		survives(r, math.Pi, 1)
		survives(r, struct{}{}, 1)
		survives(r, particle{[3]float64{1, 2, 3}, -1}, 1)
		survives(r, [5000]int32{4999: 7}, 1)
		survives(r, []particle{{charge: 1}, {charge: 2}}, 2)
		survives(r, r.message(r.large(), 1), r.large())
		survives(r, []int(nil), 0)
		survives(r, []int{}, 0)
		survives(r, make([]struct{}, 3), 3)
		survives(r, "", 1)
		survives(r, strings.Repeat("é\x00\xff", r.large()/4), 1)
		survives(r, []string{"a", ""}, 1)
		survives(r, record{
			Name: "first", When: time.Unix(1e9, 5).UTC(), Amount: new(big.Int).Lsh(big.NewInt(3), 200),
			Parts: map[string][]int{"a": {1, 2}}, Next: &record{Name: "second"},
		}, 1)

		ok(comm.Send(r.ctx, r.c, []int16{1, 2, 3}, r.next(), 0))
		got, _, err := comm.RecvValue[[]int16](r.ctx, r.c, r.previous(), 0)
		equal([3]int16(must(got, err)), [3]int16{1, 2, 3})
	})
}

func TestTypesMatchByStructure(t *testing.T) {
	everywhere(t, func(r *rank) {
		type celsius float64
		type body struct {
			Position [3]celsius
			charge   int8
		}
		got, _, err := passOn[body](r, particle{[3]float64{1, 2, 3}, 4})
		equal(must(got, err), body{[3]celsius{1, 2, 3}, 4})

		fails(errOf3(passOn[int64](r, 1.5)), comm.ErrMismatch, "int64")
		fails(errOf3(passOn[uint32](r, int32(1))), comm.ErrMismatch)
		fails(errOf3(passOn[[2]int32](r, int64(1))), comm.ErrMismatch)
		fails(errOf3(passOn[[]byte](r, "text")), comm.ErrMismatch)
		fails(errOf3(passOn[map[string]int](r, map[string]string{"a": "b"})), comm.ErrMismatch)
		fails(errOf3(passOn[int](r, []int{})), comm.ErrMismatch)
		fails(errOf3(passOn[int](r, []int{1, 2})), comm.ErrTruncated)
		survives(r, "still usable", 1)
	})
}

func TestRefusedMessageIsConsumedAndTouchesNothing(t *testing.T) {
	everywhere(t, func(r *rank) {
		for _, size := range r.smallAndLarge() {
			sends := []comm.Request{r.isend(size, r.next(), 0), r.isend(size, r.next(), 1), r.isend(size, r.next(), 2)}
			otherType, short := make([]int8, size), r.buffer(size-1)

			status, err := comm.Recv(r.ctx, r.c, otherType, comm.AnySource, comm.AnyTag)
			op := fails(err, comm.ErrMismatch, "uint8", " int8")
			equal(*op, comm.OpError{Op: "comm.Recv", Rank: r.id, Peer: r.previous(), Err: op.Err})
			equal(status, comm.Status{Source: r.previous(), Tag: 0, Count: size})
			check(reflect.DeepEqual(otherType, make([]int8, size)), "a mismatched message was written")

			status, err = comm.Irecv(r.c, short, r.previous(), comm.AnyTag).Wait(r.ctx)
			equal(fails(err, comm.ErrTruncated).Op, "comm.Irecv")
			equal(status, comm.Status{Source: r.previous(), Tag: 1, Count: size})
			untouched(short)

			r.recv(size, r.previous(), 2)
			ok(comm.WaitAll(r.ctx, sends...))
		}
	})
}

func TestMisuseIsInvalidAndSendsNothing(t *testing.T) {
	everywhere(t, func(r *rank) {
		invalid := func(err error, texts ...string) { fails(err, comm.ErrInvalid, texts...) }
		ctx, c, to, buf := r.ctx, r.c, r.next(), r.buffer(small)
		for _, peer := range []int{-1, 3, comm.AnyTag, math.MaxInt} {
			invalid(comm.Send(ctx, c, buf, peer, 0), "destination")
			invalid(comm.SendValue(ctx, c, "", peer, 0))
			invalid(errOf(comm.Isend(c, buf, peer, 0).Wait(ctx)))
			invalid(errOf(comm.Recv(ctx, c, buf, peer, 0)), "source")
			invalid(errOf(comm.Irecv(c, buf, peer, 0).Wait(ctx)))
			invalid(errOf(comm.Sendrecv(ctx, c, nil, peer, buf, to, 0)))
			invalid(errOf(comm.Probe(ctx, c, peer, 0)))
			invalid(errOf3(comm.TryProbe(c, peer, 0)))
		}
		for _, tag := range []int{-1, math.MaxInt, comm.AnySource} {
			invalid(comm.Send(ctx, c, buf, to, tag), "tag")
			invalid(errOf(comm.Recv(ctx, c, buf, to, tag)), "tag")
		}
		invalid(comm.Send(ctx, c, buf, comm.AnySource, 0), "AnySource")
		invalid(comm.Send(ctx, c, buf, to, comm.AnyTag), "AnyTag")
		invalid(errOf(comm.Sendrecv(ctx, c, buf[:9], to, buf[8:], to, 0)), "overlap")

		invalid(comm.Send(ctx, c, []string{"a"}, to, 0), "SendValue")
		invalid(errOf(comm.Isend(c, []*int{nil}, to, 0).Wait(ctx)), "SendValue")
		invalid(errOf(comm.Recv(ctx, c, [][]int{nil}, to, 0)), "RecvValue")
		invalid(errOf(comm.Sendrecv(ctx, c, []any{1}, to, []any{2}, to, 0)), "Value")

		cycle := &record{}
		cycle.Next = cycle
		invalid(comm.SendValue(ctx, c, cycle, to, 0))
		invalid(comm.SendValue(ctx, c, func() {}, to, 0))
		invalid(comm.SendValue(ctx, c, map[string]chan int{"a": make(chan int)}, to, 0))
		invalid(comm.SendValue(ctx, c, struct{ hidden string }{"a"}, to, 0), "hidden")
		invalid(errOf3(comm.RecvValue[chan int](ctx, c, to, 0)))

		r.send(small, to, 7)
		r.recv(small, r.previous(), 7)
	})
}

// Split gives nil to a rank that it leaves out, so this is an easy mistake.
func TestNilCommunicatorIsInvalid(t *testing.T) {
	var c *comm.Comm
	ctx, buf := t.Context(), []int{0}
	for _, err := range append(everyCall(ctx, c), errOf(comm.Alloc[int](c, 1)), comm.Free(c, buf),
		comm.WaitAll(ctx, comm.Isend(c, buf, 0, 0)), errOf3(comm.WaitAny(ctx, comm.Irecv(c, buf, 0, 0)))) {
		fails(err, comm.ErrInvalid, "nil")
	}
	ok(c.Close())
}
