package conformance

import (
	"errors"
	"fmt"

	"github.com/shmcomm/shmcomm/comm"
)

// A sequence gives the element that a buffer holds, or should, at each index.
type sequence[T any] func(i int) T

// input is what a rank contributes.
func (r *run[T]) input(rank int) sequence[T] {
	seed := mix(r.Seed, uint64(rank))
	return func(i int) T { return r.make(mix(seed, uint64(i))) }
}

// junk is what a buffer holds before a call writes it.
func (r *run[T]) junk() sequence[T] { return r.input(-1 - r.rank) }

// from skips the first n elements.
func (s sequence[T]) from(n int) sequence[T] { return func(i int) T { return s(n + i) } }

// reduction is the serial loop over the first n ranks' inputs.
func (r *run[T]) reduction(n int) sequence[T] {
	inputs := make([]sequence[T], n)
	for rank := range inputs {
		inputs[rank] = r.input(rank)
	}
	return func(i int) T {
		result := inputs[0](i)
		for _, input := range inputs[1:] {
			result = r.model(result, input(i))
		}
		return result
	}
}

func (s sequence[T]) fill(buf []T) []T {
	for i := range buf {
		buf[i] = s(i)
	}
	return buf
}

func (r *run[T]) expect(name string, got []T, want sequence[T]) error {
	for i := range got {
		if w := want(i); !r.equal(got[i], w) {
			return fmt.Errorf("%s[%d] is %.200s, want %.200s", name, i, fmt.Sprint(got[i]), fmt.Sprint(w))
		}
	}
	return nil
}

// buffer returns n elements of content, between two that no call may change.
// When the trial ends they are wiped, as a program that reused them would, so
// that a peer still reading gets a wrong result.
func (r *run[T]) buffer(n int, content sequence[T]) []T {
	whole, shared := make([]T, n+2), r.Alloc.has(r.rank)
	if shared {
		allocated, err := comm.Alloc[T](r.c, n+2)
		if shared = err == nil; shared {
			whole = allocated
		}
		r.releases = append(r.releases, func() error { return err })
	}
	guard := r.junk()(-1)
	whole[0], whole[n+1] = guard, guard
	r.releases = append(r.releases, func() (err error) {
		if !r.equal(whole[0], guard) || !r.equal(whole[n+1], guard) {
			err = errors.New("the call wrote outside a buffer")
		}
		clear(whole)
		if shared {
			err = errors.Join(err, comm.Free(r.c, whole))
		}
		return err
	})
	return content.fill(whole[1 : n+1])
}

// source is a buffer that the call must leave as it is.
func (r *run[T]) source(n int, content sequence[T]) []T {
	buf := r.buffer(n, content)
	r.keep(buf, content)
	return buf
}

func (r *run[T]) keep(src []T, content sequence[T]) {
	r.releases = append([]func() error{func() error { return r.expect("src", src, content) }}, r.releases...)
}

// pair returns n elements of input and a place for as many results.
func (r *run[T]) pair(n int) (dst, src []T) {
	if r.InPlace.has(r.rank) {
		src = r.buffer(n, r.input(r.rank))
		return src, src
	}
	return r.buffer(n, r.junk()), r.source(n, r.input(r.rank))
}
