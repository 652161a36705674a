package chaos

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"

	"github.com/shmcomm/shmcomm/coll"
	"github.com/shmcomm/shmcomm/comm"
	"github.com/shmcomm/shmcomm/hierarchy"
	"github.com/shmcomm/shmcomm/rma"
)

// finish waits for requests that cannot be withdrawn. If ctx ends first they must still finish.
func finish(ctx context.Context, requests ...comm.Request) (first error) {
	for done := range comm.WaitEach(ctx, requests[1:]...) {
		if done.Index >= 0 {
			first = cmp.Or(first, done.Err)
		}
	}
	_, err := requests[0].Wait(ctx)
	if op, ok := errors.AsType[*comm.OpError](err); ok && op.Op != "comm.Wait" {
		first = err
	}
	return cmp.Or(first, comm.WaitAll(context.Background(), requests...))
}

func (s *step) iallreduce(ctx context.Context) error {
	err := finish(ctx, coll.Iallreduce(s.c, s.dst, s.input(), coll.Sum))
	if s.returned(err) {
		s.verifySum()
	}
	return err
}

func (s *step) ireduce(ctx context.Context) error {
	err := finish(ctx, coll.Ireduce(s.c, s.dst, s.input(), coll.Sum, s.root))
	if s.returned(err) && s.c.Rank() == s.root {
		s.verifySum()
	}
	return err
}

func (s *step) ireduceScatter(ctx context.Context) error {
	dst, first := s.block(s.dst, 0), uint64(0)
	for rank := range s.c.Size() {
		first += s.origin(rank) + uint64(s.c.Rank()*s.words)
	}
	err := finish(ctx, coll.IreduceScatter(s.c, dst, s.input(), coll.Sum))
	if s.returned(err) {
		verify("a scattered sum", dst, first, uint64(s.c.Size()))
	}
	return err
}

func (s *step) iallgather(ctx context.Context) error {
	return s.verifyBlocks("a pending allgather", 0, finish(ctx, coll.Iallgather(s.c, s.dst, s.block(s.input(), 0))))
}

func (s *step) ialltoall(ctx context.Context) error {
	return s.verifyBlocks("a pending alltoall", s.c.Rank(), finish(ctx, coll.Ialltoall(s.c, s.dst, s.input())))
}

// buckets is an allreduce in pieces of mixed sizes and kinds, which are all in flight.
func (s *step) buckets(ctx context.Context) error {
	shared, dst, src := rand.New(rand.NewPCG(s.first, 0)), s.dst, s.input()
	var requests []comm.Request
	for range pick(shared, 3, 12, 70) {
		n := min(drawSize(shared, len(src)/8), len(src))
		if shared.IntN(4) == 0 {
			requests = append(requests, coll.Ibarrier(s.c))
		}
		requests = append(requests, coll.Iallreduce(s.c, dst[:n], src[:n], pick(shared, coll.Sum[uint64], addSlices)))
		dst, src = dst[n:], src[n:]
	}
	err := finish(ctx, append(requests, coll.Iallreduce(s.c, dst, src, coll.Sum))...)
	if s.returned(err) {
		s.verifySum()
	}
	return err
}

// overlapped is an allgather made of broadcasts that are all in flight, with a blocking call behind them.
func (s *step) overlapped(ctx context.Context) error {
	copy(s.block(s.dst, s.c.Rank()), s.input())
	requests := []comm.Request{coll.Ibarrier(s.c)}
	for root := range s.c.Size() {
		if root == s.root {
			requests = append(requests, coll.Start(s.c, func(ctx context.Context, c *comm.Comm) error {
				return coll.Bcast(ctx, c, s.block(s.dst, root), root)
			}))
		} else {
			requests = append(requests, coll.Ibcast(s.c, s.block(s.dst, root), root))
		}
	}
	var err error
	if s.first%2 == 0 {
		err = coll.Barrier(ctx, s.c)
	}
	return s.verifyBlocks("overlapped broadcasts", 0, cmp.Or(err, finish(ctx, requests...)))
}

var addSlices = coll.NewSliceOp(func(dst, a, b []uint64) {
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}, false)

func (s *step) reduceScatterv(ctx context.Context) error {
	src, parts, first := s.input(), make([][]uint64, s.c.Size()), uint64(0)
	for rank := range parts {
		parts[rank] = s.block(src, rank)[:s.words/(1+rank%3)]
		first += s.origin(rank) + uint64(s.c.Rank()*s.words)
	}
	dst := s.dst[:len(parts[s.c.Rank()])]
	err := coll.ReduceScatterv(ctx, s.c, dst, parts, addSlices)
	if s.returned(err) {
		verify("an uneven sum", dst, first, uint64(s.c.Size()))
	}
	return err
}

func (s *step) exchange(ctx context.Context) error {
	size := s.c.Size()
	to, from := (s.c.Rank()+s.root)%size, (s.c.Rank()+size-s.root)%size
	in, err := coll.Exchange(ctx, s.c, map[int][]uint64{to: s.block(s.input(), 0)})
	if s.returned(err) {
		expect(len(in) == 1 && len(in[from]) == s.words, "an exchange brought %d parts, and %d words from rank %d", len(in), len(in[from]), from)
		verify("an exchange", in[from], s.origin(from), 1)
	}
	return err
}

func (s *step) share(ctx context.Context) error {
	shared, err := hierarchy.Share(ctx, s.c, len(s.src), func(data []uint64) error {
		fill(data, s.first)
		return nil
	})
	if err == nil {
		verify("a shared array", shared.Data, s.first, 1)
	}
	return cmp.Or(err, shared.Close())
}

// window is an alltoall made of puts and accumulates, of which each rank then gets a block back.
func (s *step) window(ctx context.Context) error {
	size, self := s.c.Size(), s.c.Rank()
	w, err := rma.New[uint64](ctx, s.c, len(s.src)+1)
	if err != nil {
		return err
	}
	src, counter := s.input(), len(s.src)
	var requests []comm.Request
	for rank := 0; rank < size && err == nil; rank++ {
		switch block, at := s.block(src, rank), self*s.words; (rank + s.root) % 3 {
		case 0:
			err = w.Put(ctx, block, rank, at)
		case 1:
			err = rma.Accumulate(ctx, w, block, rank, at)
		default:
			requests = append(requests, w.Iput(block, rank, at))
		}
	}
	err = cmp.Or(err, comm.WaitAll(context.Background(), requests...))
	retire(src)
	steps := []func() error{
		func() error { _, err := rma.Add(ctx, w, s.root, counter, 1); return err },
		func() error { return w.Sync(ctx) },
		func() error { return w.Get(ctx, s.block(s.dst, 0), s.root, self*s.words) },
		func() error {
			verify("a get", s.block(s.dst, 0), s.origin(self)+uint64(s.root*s.words), 1)
			count, err := rma.CompareAndSwap(ctx, w, s.root, counter, 0, 1)
			expect(err != nil || count == uint64(size), "%d ranks counted %d", size, count)
			return err
		},
		func() error { return comm.WaitAll(context.Background(), w.Iget(s.dst, self, 0)) },
	}
	for i := 0; i < len(steps) && err == nil; i++ {
		err = steps[i]()
	}
	err = cmp.Or(err, w.Close(ctx))
	return s.verifyBlocks("a window", self, err)
}
