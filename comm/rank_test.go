package comm_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/internal/engine"
)

// A rank is what a test knows on one rank. A failed check panics, which ends
// the job whether ranks are goroutines or processes.
type rank struct {
	ctx      context.Context
	c, world *comm.Comm
	side     *comm.Comm // the same ranks as c, for signal and await
	id       int        // in c
	via      transport
	sizes    engine.Sizes
}

func newRank(ctx context.Context, world *comm.Comm, via transport, sizes engine.Sizes) *rank {
	return &rank{ctx: ctx, c: world, world: world, id: world.Rank(), via: via, sizes: sizes}
}

func (r *rank) next() int     { return (r.id + 1) % r.c.Size() }
func (r *rank) previous() int { return (r.id + r.c.Size() - 1) % r.c.Size() }

const small = 16

// large is a size that every transport offers, and then moves in several steps.
func (r *rank) large() int { return r.sizes.Chunk + r.sizes.Piece/2 + 3 }

func (r *rank) smallAndLarge() []int { return []int{small, r.large()} }

// buffer returns zeroed memory of the transport's kind.
func (r *rank) buffer(size int) []byte {
	if r.via.alloc {
		return must(comm.Alloc[byte](r.world, size))
	}
	return make([]byte, size)
}

// message returns a buffer whose contents follow from seed.
func (r *rank) message(size, seed int) []byte { return fill(r.buffer(size), seed) }

// period is a prime, so that data shifted by a chunk or a piece looks wrong.
const period = 251

func fill(b []byte, seed int) []byte {
	for i := range min(len(b), period) {
		b[i] = byte(seed>>(i%3*8) + i + 1)
	}
	for n := period; n < len(b); n *= 2 {
		copy(b[n:], b[:n])
	}
	return b
}

func verify(b []byte, seed int) {
	first := fill(make([]byte, min(len(b), period)), seed)
	check(bytes.HasPrefix(b, first) && bytes.HasPrefix(b, b[len(first):]), "message %d, of %d bytes, has the wrong contents", seed, len(b))
}

func untouched(b []byte) {
	check(bytes.Count(b, []byte{0}) == len(b), "something wrote to a buffer of %d bytes", len(b))
}

// send and recv move a message whose seed is its tag.
func (r *rank) send(size, to, tag int) { ok(comm.Send(r.ctx, r.c, r.message(size, tag), to, tag)) }

func (r *rank) isend(size, to, tag int) comm.Request {
	return comm.Isend(r.c, r.message(size, tag), to, tag)
}

// recv requires that the next message from a rank is this one.
func (r *rank) recv(size, from, tag int) {
	dst := r.buffer(size)
	equal(must(comm.Recv(r.ctx, r.c, dst, from, comm.AnyTag)), comm.Status{Source: from, Tag: tag, Count: size})
	verify(dst, tag)
}

// Whatever a rank sent before signal has arrived when await returns.
func (r *rank) signal(to int)  { ok(comm.Send[byte](r.ctx, r.side, nil, to, 0)) }
func (r *rank) await(from int) { must(comm.Recv[byte](r.ctx, r.side, nil, from, 0)) }

// within returns a context that ends after d.
func (r *rank) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, d)
	context.AfterFunc(ctx, cancel)
	return ctx
}

// moment is long enough for a call to go to sleep, usually. No result depends on that.
const moment = 8 * time.Millisecond

func check(holds bool, format string, args ...any) {
	if !holds {
		panic(fmt.Sprintf(format, args...))
	}
}

func equal[T comparable](got, want T) { check(got == want, "got %+v, want %+v", got, want) }

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	ok(err)
	return v
}

func errOf[T any](_ T, err error) error          { return err }
func errOf3[T, U any](_ T, _ U, err error) error { return err }

// fails requires an OpError of that kind, with each of texts in its message.
func fails(err, kind error, texts ...string) *comm.OpError {
	op, isOp := errors.AsType[*comm.OpError](err)
	check(isOp && errors.Is(err, kind), "got the error %v, want an OpError that is %q", err, kind)
	for _, text := range texts {
		check(strings.Contains(err.Error(), text), "%q does not mention %q", err, text)
	}
	return op
}

// background runs f on a goroutine, and returns a function that waits for its result.
func background(f func() error) func() error {
	result := make(chan error, 1)
	go func() {
		defer func() {
			if v := recover(); v != nil {
				result <- fmt.Errorf("panic: %v", v)
			}
		}()
		result <- f()
	}()
	return func() error { return <-result }
}

// failOnPanic, deferred, lets a test make these checks outside its ranks.
func failOnPanic(t *testing.T) {
	if v := recover(); v != nil {
		t.Fatal(v)
	}
}
