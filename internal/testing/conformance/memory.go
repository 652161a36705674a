package conformance

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/rma"
)

func (r *run[T]) share() error {
	shared, err := hierarchy.Share(r.ctx, r.c, r.Count, func(data []T) error {
		r.input(0).fill(data)
		return nil
	})
	if err != nil {
		return err
	}
	if len(shared.Data) != r.Count {
		return fmt.Errorf("the shared array has %d elements", len(shared.Data))
	}
	return cmp.Or(r.expect("Data", shared.Data, r.input(0)), shared.Close())
}

// window has each rank put its parts where an Alltoallv would, and get those of the next rank back.
func (r *run[T]) window() (err error) {
	place := func(from, to int) (at int) { // or with from == size, the length of to's part
		for earlier := range from {
			at += r.length(earlier, to)
		}
		return at
	}
	w, err := rma.New[T](r.ctx, r.c, place(r.size, r.rank))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close(r.ctx)) }()
	_, parts := r.outgoing(true)
	for to, part := range parts {
		if at := place(r.rank, to); (to+r.Root)%2 == 0 {
			err = cmp.Or(err, w.Put(r.ctx, part, to, at))
		} else {
			err = cmp.Or(err, r.wait(w.Iput(part, to, at)))
		}
	}
	if err := cmp.Or(err, w.Sync(r.ctx)); err != nil {
		return err
	}
	next := (r.rank + 1) % r.size
	for other := range r.size {
		dst, at := r.buffer(r.length(next, other), r.junk()), place(next, other)
		if (other+r.Root)%2 == 0 {
			err = cmp.Or(err, w.Get(r.ctx, dst, other, at))
		} else {
			err = cmp.Or(err, r.wait(w.Iget(dst, other, at)))
		}
		err = cmp.Or(err, r.expect("dst", dst, r.sent(next, other)),
			r.expect("Local", w.Local()[place(other, r.rank):place(other+1, r.rank)], r.sent(other, r.rank)))
	}
	return cmp.Or(err, r.atomics())
}

// atomics has every rank add to Root's elements, and race for one of them.
func (r *run[T]) atomics() (err error) {
	const ticket, lock, sums = 0, 1, 2
	w, err := rma.New[int32](r.ctx, r.c, sums+r.Count)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.Close(r.ctx)) }()
	terms := make([]int32, r.Count)
	for i := range terms {
		terms[i] = int32(i - r.rank)
	}
	number, addErr := rma.Add(r.ctx, w, r.Root, ticket, 1)
	found, swapErr := rma.CompareAndSwap(r.ctx, w, r.Root, lock, 0, int32(r.rank+1))
	if err := cmp.Or(addErr, swapErr, rma.Accumulate(r.ctx, w, terms, r.Root, sums), w.Sync(r.ctx)); err != nil {
		return err
	}
	got := make([]int32, w.Len(r.Root))
	numbers, err := coll.AllreduceValue(r.ctx, r.c, int(number), coll.Sum)
	if err := cmp.Or(err, w.Get(r.ctx, got, r.Root, 0)); err != nil {
		return err
	}
	pairs := r.size * (r.size - 1) / 2
	if numbers != pairs || int(got[ticket]) != r.size || cmp.Or(found, int32(r.rank+1)) != got[lock] {
		return fmt.Errorf("tickets sum to %d and end at %d; the lock was %d and is %d", numbers, got[ticket], found, got[lock])
	}
	for i, sum := range got[sums:] {
		if want := int32(i*r.size - pairs); sum != want {
			return fmt.Errorf("sum %d is %d, want %d", i, sum, want)
		}
	}
	return nil
}
